#pragma once

#include "client/control/failure.hpp"
#include "gui/model/reports.hpp"

// From all that the daemon says, or its silence, to the one state that the user is told.
namespace spindrift::gui {

// The latest answer to `status`, and the little that is remembered of earlier ones.
struct Sighting {
  bool asked = false;
  std::optional<ControlFailure::Kind> failure{};
  Status status{};            // Empty after a failure.
  bool was_proven = false;    // A probe has come back since this daemon last began to connect.
  bool was_blocking = false;  // The kill switch was up at the last answer.

  [[nodiscard]] Sighting then(const Status& next) const;
  [[nodiscard]] Sighting then(ControlFailure::Kind kind) const;
};

enum class Phase : std::uint8_t {
  kLooking,
  kNoDaemon,
  kNoAnswer,
  kNotAllowed,
  kUntrusted,
  kMismatch,
  kUnjoined,
  kOff,
  kConnecting,
  kAnonOnly,
  kEverything,
  kDegraded,
  kBlocked,
};

enum class Exposure : std::uint8_t {
  kUnknown,
  kHidden,
  kBlocked,
  kExposed,
  kUnreachable,
  kUnreliable,
  kNamesLeak
};

// What becomes of one kind of traffic.
struct Lane {
  Exposure exposure = Exposure::kUnknown;
  QString note{};

  [[nodiscard]] QString word() const;
  [[nodiscard]] Tone tone() const;
};

struct Overview {
  Phase phase = Phase::kLooking;
  QString title{};  // Never holds outside text, so it is safe in menus and notifications.
  QString detail{};
  QString command{};  // For a terminal, to mend a fault.
  bool is_on = false;
  Lane anon{};
  Lane other{};
  QStringList steps{};  // While connecting.
  int steps_done = 0;

  [[nodiscard]] Tone tone() const;
  [[nodiscard]] bool is_fault() const { return phase < Phase::kUnjoined; }
  [[nodiscard]] bool has_network() const { return phase > Phase::kUnjoined; }
  // What becomes of ordinary traffic, with no outside text.
  [[nodiscard]] QString verdict() const;
};

Overview overview_of(const Sighting& seen);
bool is_worth_telling(const Overview& before, const Overview& after);
// What stays as it is when the app quits. Empty if nothing is running or blocked.
QString parting_text(const Overview& overview);

}  // namespace spindrift::gui
