#pragma once

#include "core/base/random.hpp"
#include "core/crypto/secret.hpp"

namespace spindrift {

// ChaCha20 with fast key erasure: each refill replaces the key, and bytes are wiped as they are handed out,
// so the state says nothing about past output. For one thread, and not to be carried across a fork.
class ChaChaRandom final : public Random {
 public:
  // Seeded by the operating system.
  ChaChaRandom();
  // Repeatable, for tests.
  explicit ChaChaRandom(std::uint64_t seed);
  // A copy would repeat the original's output.
  ChaChaRandom(const ChaChaRandom&) = delete;
  ChaChaRandom& operator=(const ChaChaRandom&) = delete;
  ~ChaChaRandom() override = default;

  void fill(MutableBytes out) override;

 private:
  static constexpr std::size_t kKeySize = 32;
  static constexpr std::size_t kPoolSize = 2048;

  void refill();

  // The next key, then output, of which the last `unread_` bytes remain.
  Secret<struct RandomPoolPurpose, kPoolSize> pool_;
  std::size_t unread_ = 0;
};

}  // namespace spindrift
