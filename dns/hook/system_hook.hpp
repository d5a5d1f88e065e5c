#pragma once

#include "dns/hook/file_hook.hpp"
#include "dns/hook/resolvconf_hook.hpp"
#include "dns/hook/resolved_hook.hpp"
#include "dns/hook/resolver_hook.hpp"

namespace spindrift {

struct HookReport {
  std::string_view method = "none";
  std::string problem;
  SystemResolvers resolvers;
  bool operator==(const HookReport&) const = default;
};

// Finds out who manages the system's resolver, and brings it to the wanted state. Every call may block.
class SystemHook {
 public:
  explicit SystemHook(ResolverHook::Options options);

  // Changes nothing that is already right, and never throws.
  HookReport apply(Instant now, const HookWish& wish, bool flush);
  // Returns whether there was anything to undo. Undoes all that it can before it throws a UserError.
  bool undo();
  // The files and folders in which a change calls for another apply().
  [[nodiscard]] std::vector<std::filesystem::path> watched() const;

 private:
  bool hook(Instant now, const HookWish& wish, bool flush, HookReport& report);
  bool hook_resolved(const HookWish& wish, bool flush, HookReport& report);
  bool hook_resolv_conf(Instant now, const ResolvConf& original, HookReport& report);
  bool hook_resolvconf(HookReport& report);
  void settle(SystemResolvers& resolvers) const;
  void flush_nscd() const;

  ResolverHook::Options options_;
  FileHook file_;
  ResolvconfHook resolvconf_;
  ResolvedHook resolved_;
  std::filesystem::path link_target_;
  std::optional<SystemResolvers> behind_resolved_;  // As last seen; nothing until it has been hooked.
  bool resolvconf_failed_ = false;
  bool first_ = true;
};

}  // namespace spindrift
