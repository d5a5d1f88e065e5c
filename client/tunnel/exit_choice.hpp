#pragma once

#include "core/records/relay_table.hpp"

namespace spindrift {

// The exit that a user has asked for.
struct ExitChoice {
  enum class Kind : std::uint8_t { kOff, kAuto, kNamed };

  Kind kind = Kind::kOff;
  std::string name{};              // Or a relay id.
  std::optional<VerifyKey> key{};  // Once it is known, nobody else can take the name.

  // `off`, `auto`, a name, a relay id, or `NAME@KEY`, in any letter case. Throws UserError.
  static ExitChoice parse(std::string_view text);
  // With the key, in the form that parse() reads.
  [[nodiscard]] std::string to_string() const;
  [[nodiscard]] std::string shown() const;

  [[nodiscard]] bool is_off() const { return kind == Kind::kOff; }
  // The listed exits that it could mean.
  [[nodiscard]] std::vector<const Relay*> matches(const RelayTable& relays) const;
  bool operator==(const ExitChoice&) const = default;
};

}  // namespace spindrift
