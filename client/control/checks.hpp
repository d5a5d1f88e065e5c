#pragma once

#include <nlohmann/json.hpp>

#include "client/control/failure.hpp"
#include "client/control/machine.hpp"

// The checks of `spindrift doctor`, as data for any front end. All their text is safe to print.
namespace spindrift {

struct Check {
  enum class Verdict : std::uint8_t { kOk, kSkipped, kWarning, kProblem };

  std::string id;  // Stable, for programs.
  std::string title;
  Verdict verdict = Verdict::kOk;
  std::string detail{};
  std::string remedy{};
};

std::string_view name_of(Check::Verdict verdict);

struct Observations {
  nlohmann::json status{};  // Null if the daemon gave none, and then `failure` says why.
  std::optional<ControlFailure> failure{};
  std::optional<bool> kill_switch{};  // In the kernel. Only root can look.
  TunAccess tun = TunAccess::kOpen;
  std::string outward_ipv4{};
  std::string outward_ipv6{};
  ResolverSetup resolver{};
  bool own_resolver_answers = false;
};

// Fills in all but `kill_switch`. It blocks for up to a few seconds.
Observations observe(const std::string& socket_path);
// One cause gives one problem: the checks that depend on a failed one are skipped.
std::vector<Check> diagnose(const Observations& seen);

}  // namespace spindrift
