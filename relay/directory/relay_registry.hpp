#pragma once

#include <set>

#include "core/records/relay_table.hpp"
#include "core/records/status.hpp"

namespace spindrift {

// What one authority knows of the relays at first hand, and the vote that it makes of that.
class RelayRegistry {
 public:
  static constexpr Duration kUnlistAfter = 5min;
  static constexpr Duration kRetestAfter = 30min;
  // A relay that has been up this long may be a guard in any network; in a young one, less will do.
  static constexpr Duration kGuardUptime = 7 * 24h;
  static constexpr Duration kRememberFor = 30 * 24h;
  // Of those present. The authorities' own are never refused, so room is left for them.
  static constexpr std::size_t kMostDescriptorBytes =
      kMostRelays * Descriptor::kMostMeanBytes - kMostAuthorities * Descriptor::kMostBytes;

  struct Record {
    Descriptor::Ptr descriptor;
    std::uint32_t capacity_kbit = 0;  // Its own word; zero for no cap.
    std::uint32_t family = 0;
    bool leaving = false;

    std::optional<std::uint32_t> measured_kbit{};
    Duration uptime{};  // Halved by each absence.
    bool present = false;
    WallTime last_seen{};
    WallTime tested{};
    WallTime measure_at{};

    [[nodiscard]] Bytes encode() const;
    static std::optional<Record> parse(ByteView bytes);
  };

  explicit RelayRegistry(const Network& network, std::size_t most_bytes = kMostDescriptorBytes)
      : network_{network}, most_bytes_{most_bytes} {}

  // Whether add() would take the descriptor.
  [[nodiscard]] Status check(WallTime now, const Descriptor& descriptor) const;
  [[nodiscard]] bool needs_test(WallTime now, const Descriptor& descriptor) const;
  // Takes the first four fields of `declared`. Any other relay at the same address and port goes.
  void add(WallTime now, const Record& declared, bool tested);
  void restore(WallTime now, Record stored);
  // Unlists those that have fallen silent.
  void sweep(WallTime now);

  // Null if none is due.
  [[nodiscard]] const Record* next_to_measure(WallTime now) const;
  void on_measured(const VerifyKey& identity, std::uint32_t kbit, WallTime again_at);

  [[nodiscard]] std::vector<ListedRelay> vote() const;
  [[nodiscard]] const Record* find(const VerifyKey& identity) const;
  // Those whose records have changed since they were last taken from here.
  std::set<VerifyKey>& unsaved() { return unsaved_; }

 private:
  void set_absent(Record& record);
  [[nodiscard]] bool is_authority(const Record& record) const;
  [[nodiscard]] Duration guard_uptime() const;

  const Network& network_;
  std::size_t most_bytes_;
  std::size_t bytes_ = 0;
  std::map<VerifyKey, Record> records_;  // At most twice kMostRelays, of which half are present.
  std::map<RelayId, VerifyKey> by_id_;   // This and the next hold only those that are present.
  std::map<Endpoint, VerifyKey> by_address_;
  std::set<VerifyKey> unsaved_;
};

}  // namespace spindrift
