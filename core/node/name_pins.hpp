#pragma once

#include <map>
#include <optional>

#include "core/crypto/hash.hpp"
#include "core/crypto/signing.hpp"

namespace spindrift {

// The key that each name had when it was first used. Both are stored as salted hashes, so the file lists no
// history, though it confirms a guess.
class NamePins {
 public:
  static constexpr std::size_t kMostPins = 100'000;
  static constexpr std::size_t kMostBytes = 64 + kMostPins * 2 * sizeof(Digest);

  enum class Verdict : std::uint8_t { kMatches, kDiffers, kFull };

  explicit NamePins(Random& random) : salt_{random.array<16>()} {}
  static std::optional<NamePins> parse(ByteView bytes);
  [[nodiscard]] Bytes encode() const;

  // Pins the name if it is new.
  Verdict check(std::string_view name, const VerifyKey& key);
  // Returns false if it was not pinned.
  bool forget(std::string_view name);
  [[nodiscard]] std::size_t size() const { return pins_.size(); }

 private:
  explicit NamePins(const ByteArray<16>& salt) : salt_{salt} {}

  [[nodiscard]] Digest hash_of(std::string_view name) const;

  ByteArray<16> salt_;
  std::map<Digest, Digest> pins_;
};

}  // namespace spindrift
