#pragma once

#include <map>

#include "client/tunnel/exit_choice.hpp"
#include "core/path/profile.hpp"

namespace spindrift {

// The settings that `spindrift get` shows, and that both the config and `spindrift set` can give.
struct Preferences {
  static constexpr std::size_t kMostBypassed = 256;
  static constexpr std::array<std::string_view, 8> kKeys{"exit",     "exit_for", "lan",     "bypass",
                                                         "lockdown", "proxy",    "profile", "log_level"};
  // By key, as text.
  using Values = std::map<std::string, std::string, std::less<>>;

  ExitChoice exit{};
  bool exit_for_all = true;  // Otherwise only for the proxy and `spindrift run`.
  bool lan = false;
  std::vector<IpPrefix> bypass{};
  bool lockdown = false;
  std::optional<Endpoint> proxy = Endpoint{IpAddress::v4(0x7f000001), 7338};
  Profile profile = kBalancedProfile;
  std::string log_level = "info";

  // Both throw a UserError that does not say where the text came from. A list has commas.
  void set(std::string_view key, std::string_view text);
  [[nodiscard]] std::string get(std::string_view key) const;
};

}  // namespace spindrift
