#include "client/daemon/network_text.hpp"

#include "client/tokens/token.hpp"
#include "core/base/user_error.hpp"
#include "core/runtime/daemon/network_file.hpp"

namespace spindrift {

Network read_invitation(std::string_view text) {
  std::optional<Network> network = Network::parse(from_token(TokenKind::kInvitation, text));
  if (!network) throw UserError{"this invitation is to a network that this Spindrift cannot use; upgrade it"};
  return *std::move(network);
}

Network read_network_text(std::string_view text, const std::string& source) {
  if (text.find_first_not_of(" \t\r\n") == std::string::npos)
    throw UserError{source + " is empty; save what `spindrift network invite` gives in it"};
  try {
    return read_network(parse_yaml(text, source));
  } catch (const UserError&) {
    if (!has_token(text)) throw;
  }
  return read_invitation(text);
}

}  // namespace spindrift
