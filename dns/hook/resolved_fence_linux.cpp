#include "dns/hook/resolved_fence.hpp"

#include <fmt/core.h>
#include <sys/stat.h>

#include "core/base/user_error.hpp"
#include "core/runtime/nftables.hpp"

namespace spindrift {

void raise_resolved_fence(const ResolverPaths& paths) {
  if (has_nftables_table(paths.resolved_link)) return;
  struct stat folder {};
  if (stat(paths.resolved_state().c_str(), &folder) != 0 || folder.st_uid == 0) {
    throw UserError{
        "systemd-resolved has no user of its own, so it may send the LAN's names through the exit. Set "
        "dns.hook "
        "to file."};
  }
  // From those ports it answers containers, and speaks mDNS and LLMNR, which the kill switch judges.
  replace_nftables_table(paths.resolved_link,
                         fmt::format("chain output {{\n"
                                     "type filter hook output priority filter;\n"
                                     "oif 1 accept\n"
                                     "meta skuid {0} udp sport != {{ 53, 5353, 5355 }} reject\n"
                                     "meta skuid {0} tcp sport != {{ 53, 5355 }} reject with tcp reset\n"
                                     "}}",
                                     folder.st_uid));
}

bool lower_resolved_fence(const ResolverPaths& paths) {
  if (!has_nftables_table(paths.resolved_link)) return false;
  delete_nftables_table(paths.resolved_link);
  return true;
}

}  // namespace spindrift
