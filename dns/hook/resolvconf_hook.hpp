#pragma once

#include "dns/hook/resolv_conf.hpp"
#include "dns/hook/resolver_paths.hpp"

namespace spindrift {

// Hooks by giving a record to Debian's resolvconf or to openresolv. By default, both then leave every other
// server out of resolv.conf, as ours is on loopback. Failures are UserErrors.
class ResolvconfHook {
 public:
  ResolvconfHook(ResolverPaths paths, const std::filesystem::path& state_dir);

  // Whether it is installed, and writes this resolv.conf.
  [[nodiscard]] bool owns(const ResolvConf& file) const;
  // Both return whether they changed anything.
  bool apply(const IpAddress& server);
  bool undo();
  // Those of all records, ours too, the preferred first.
  [[nodiscard]] const std::vector<Endpoint>& servers();

 private:
  [[nodiscard]] std::filesystem::path records() const;
  [[nodiscard]] std::string run(std::vector<std::string> arguments, std::string_view input = {}) const;
  [[nodiscard]] std::string fixed_settings() const;

  ResolverPaths paths_;
  // Says that resolv.conf may name us: openresolv's outlives a reboot, and the records do not.
  std::filesystem::path mark_;
  std::string listed_records_;
  std::vector<Endpoint> servers_;
};

}  // namespace spindrift
