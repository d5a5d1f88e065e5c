#pragma once

#include "core/records/messages.hpp"
#include "core/records/relay_table.hpp"
#include "relay/directory/store.hpp"

namespace spindrift {

// The relays that an authority knows, and the signed list that it makes of them.
class RelayRegistry {
 public:
  // A relay may declare less than this weight, in kbit/s, but not more.
  static constexpr std::uint32_t kMostWeight = 100'000;
  static constexpr Duration kUnlistAfter = 5min;
  static constexpr Duration kListLife = 3h;

  RelayRegistry(WallTime now, const SigningKey& key, const Network& network, Store& store);

  // Whether add() would take the descriptor.
  [[nodiscard]] Status check(WallTime now, const Descriptor& descriptor) const;
  // Whether the relay is already known to answer at this address.
  [[nodiscard]] bool is_reachable(const Descriptor& descriptor) const;
  // Any other relay at the same address goes: this one has been seen to answer there.
  void add(WallTime now, const Descriptor::Ptr& descriptor, std::uint32_t weight);

  // Signs a list if a period has begun and there is cause. Returns when to call again.
  WallTime poll(WallTime now);
  [[nodiscard]] bool changed_since(WallTime since) const { return changed_ >= since; }
  [[nodiscard]] Reply changes(WallTime now, WallTime since) const;
  [[nodiscard]] const RelayTable::Ptr& table() const { return table_; }

 private:
  struct Entry {
    Descriptor::Ptr descriptor;
    std::uint32_t weight = 0;
    WallTime last_seen{};
    WallTime changed{};  // When clients could first have fetched this descriptor.
    bool listed = false;
  };

  void remove(VerifyKey identity);
  void sign_list(WallTime now);
  WallTime next_change(WallTime now);

  const SigningKey& key_;
  const Network& network_;
  Store& store_;
  std::map<VerifyKey, Entry> entries_;
  std::map<RelayId, VerifyKey> by_id_;
  std::map<Endpoint, VerifyKey> by_address_;

  RelayList list_;
  Bytes document_;
  WallTime list_changed_{};
  WallTime changed_{};
  WallTime next_period_{};
  RelayTable::Ptr table_ = std::make_shared<RelayTable>();
  bool table_stale_ = false;
};

}  // namespace spindrift
