#include "client/setup/invitation.hpp"

#include "client/daemon/network_text.hpp"
#include "client/setup/files.hpp"
#include "client/tokens/token.hpp"
#include "core/base/user_error.hpp"
#include "core/records/fields.hpp"

namespace spindrift {

std::string invitation_to(const Network& network) {
  return to_token(TokenKind::kInvitation, network.encode());
}

Network network_from(const std::string& source) {
  std::error_code ignored;
  if (source != "-" && !std::filesystem::exists(source, ignored)) {
    if (has_token(source)) return read_invitation(source);
    throw UserError{
        "this is neither a file nor an invitation, which begins with spindrift-invitation-; copy the whole "
        "of "
        "what `spindrift network invite` gives"};
  }
  return read_network_text(read_text(source), source);
}

std::string entry_of(const Authority& authority) {
  Writer out;
  out.bytes(authority.identity.signing).bytes(authority.identity.noise).u8(authority.addresses.size());
  for (const Endpoint& address : authority.addresses) write_endpoint(out, address);
  if (authority.front_end_of) out.bytes(*authority.front_end_of);
  return to_token(TokenKind::kAuthority, out.view());
}

Authority read_entry(std::string_view text) {
  const Bytes body = from_token(TokenKind::kAuthority, text);
  Reader in{body};
  Authority authority{{in.array<32>(), in.array<32>()}, {}};
  for (std::size_t left = in.u8(); left > 0 && in.ok(); --left)
    authority.addresses.push_back(read_endpoint(in));
  if (in.remaining() > 0) authority.front_end_of = in.array<32>();
  if (!in.done()) throw UserError{"this authority's entry is from a newer Spindrift; upgrade this one"};
  return authority;
}

}  // namespace spindrift
