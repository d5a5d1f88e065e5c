#pragma once

#include "dns/system_resolvers.hpp"

// The text of resolv.conf, as the system writes it and as the hook does.
namespace spindrift {

// What stands at the path of resolv.conf.
struct ResolvConf {
  enum class Kind : std::uint8_t { kMissing, kFile, kLink };
  Kind kind = Kind::kMissing;
  unsigned mode = 0644;
  unsigned user = 0;
  unsigned group = 0;
  std::string target;  // Of a link.
  std::string text;    // Read through a link.
  bool operator==(const ResolvConf&) const = default;
};

// Keeps at most 16 servers and 32 search domains. Skips servers with a zone, which c-ares cannot reach.
SystemResolvers parse_resolv_conf(std::string_view text);

// Whether there is a nameserver line, and every one names this address.
bool names_only(std::string_view text, const IpAddress& server);

// The original with `server` in the place of its own. Comments record all that was changed, so the result is
// its own backup: no loss of power or of the state folder can part the two.
std::string hooked_text(const ResolvConf& original, const IpAddress& server);

// The original, with any edits that were made to the hooked text. Nothing if the text is not hooked. Throws
// UserError if its record cannot be read.
std::optional<ResolvConf> unhooked(std::string_view text);

}  // namespace spindrift
