#pragma once

#include "dns/hook/resolved_bus.hpp"
#include "dns/hook/resolver_paths.hpp"
#include "dns/hook/routing_domains.hpp"

namespace spindrift {

// Hooks by giving systemd-resolved a link whose server is ours. It saves a link's settings under /run, so
// they outlast a restart of either of us. Failures are UserErrors.
class ResolvedHook {
 public:
  struct Outcome {
    bool changed = false;
    SystemResolvers others;
    std::string problem;  // One that did not stop it.
  };

  ResolvedHook(ResolverPaths paths, const Endpoint& server) : paths_{std::move(paths)}, server_{server} {}

  // Whether resolv.conf sends every program to it.
  [[nodiscard]] static bool is_named_by(const SystemResolvers& file);
  // Whether the C library asks it, whatever resolv.conf says.
  [[nodiscard]] bool is_asked_first() const;
  [[nodiscard]] bool has_run() const;

  // `searched` are search domains that it may not know of.
  Outcome apply(const HookWish& wish, std::vector<std::string> searched, bool flush);
  bool undo();

 private:
  Outcome configure(ResolvedBus& bus, const HookWish& wish, std::vector<std::string> searched);
  [[nodiscard]] bool is_ours(const ResolvedBus::Server& server, int link) const;
  [[nodiscard]] std::set<std::string> our_part_of(const ResolvedBus::Settings& settings, int link) const;

  ResolverPaths paths_;
  Endpoint server_;
  std::unique_ptr<ResolvedBus> bus_;
  std::set<std::string> routed_;
  // Compared with itself and not with what was set, so that no quirk of its reports can cause a loop.
  std::set<std::string> read_back_;
  bool may_be_fenced_ = true;  // At first, by an earlier run.
};

}  // namespace spindrift
