#pragma once

#include <cstring>
#include <functional>
#include <map>
#include <unordered_map>

#include "core/records/descriptor.hpp"
#include "core/records/relay_list.hpp"

namespace spindrift {

struct Relay {
  ListedRelay listing;
  Descriptor::Ptr descriptor;

  [[nodiscard]] RelayId id() const { return descriptor->id; }
};

// How much it would cost to have two relays on one branch; a greater value is worse.
enum class Kinship : std::uint8_t { kNone, kRelated, kSame };
Kinship kinship(const Relay& a, const Relay& b);

// Whether a path has the same relays as before, and none of them has restarted.
bool continues(std::span<const Relay> path, std::span<const Relay> before);

// A node's view of the network: the listed relays whose descriptors it holds. It never changes once made.
class RelayTable {
 public:
  using Ptr = std::shared_ptr<const RelayTable>;
  using Descriptors = std::map<VerifyKey, Descriptor::Ptr>;

  RelayTable() = default;
  RelayTable(const RelayList& list, const Descriptors& descriptors);

  [[nodiscard]] const Relay* find(RelayId id) const;
  [[nodiscard]] const Relay* find(const VerifyKey& identity) const;
  [[nodiscard]] const Relay* find(const Endpoint& address) const;

  // Draws by weight among the relays that `acceptable` allows; null if there is none.
  [[nodiscard]] const Relay* draw(Random& random, const std::function<bool(const Relay&)>& acceptable) const;

  [[nodiscard]] std::span<const Relay> all() const { return relays_; }
  // Those that are exits, and are not leaving.
  [[nodiscard]] std::vector<const Relay*> exits() const;
  // How many relays paths may be drawn through.
  [[nodiscard]] std::size_t usable() const { return usable_; }
  [[nodiscard]] WallTime expires() const { return expires_; }

 private:
  // It needs no key, since only listed relays are entered.
  struct AddressHash {
    std::size_t operator()(const Endpoint& endpoint) const noexcept {
      std::array<std::uint64_t, 2> words{};
      std::memcpy(words.data(), endpoint.address.bytes.data(), sizeof words);
      return (words[0] * 31 + words[1]) * 65'537 + endpoint.port;
    }
  };

  [[nodiscard]] std::uint32_t path_weight(const Relay& relay) const;
  [[nodiscard]] std::uint32_t drawn_weight(const Relay& relay) const;

  std::vector<Relay> relays_;
  std::vector<std::size_t> exits_;
  bool exits_are_scarce_ = true;
  std::vector<std::uint64_t> running_weights_;
  std::unordered_map<RelayId, std::size_t> by_id_;
  std::unordered_map<Endpoint, std::size_t, AddressHash> by_address_;
  std::size_t usable_ = 0;
  WallTime expires_{};
};

}  // namespace spindrift
