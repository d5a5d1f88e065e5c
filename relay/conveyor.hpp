#pragma once

#include "core/cell/peeler.hpp"
#include "core/link/relay_links.hpp"
#include "relay/forwarding_commons.hpp"
#include "relay/received.hpp"

namespace spindrift {

struct CellCounts {
  CellCounts& operator+=(const CellCounts& other);

  std::uint64_t received = 0;
  std::uint64_t forwarded = 0;
  std::uint64_t joined = 0;
  std::uint64_t handed_over = 0;
  std::uint64_t delivered = 0;
  std::uint64_t cache_hits = 0;
  std::uint64_t cache_misses = 0;
};

// One thread's work on cells, from link in to link out. It allocates nothing for a cell.
class Conveyor {
 public:
  static constexpr std::size_t kMostWaitingMisses = 2048;

  // Takes what only the main thread can deal with. It may call process() and send_on(), but not receive().
  class Desk {
   public:
    virtual ~Desk() = default;
    // A datagram of a proper size that is not a whole cell on a known link: a hello, a ping, a half or junk.
    virtual void take_other(const Endpoint& from, MutableBytes datagram) = 0;
    virtual void take_delivery(const Peeler::ToRole& to, CellView cell) = 0;
    // Asked about each cell while the commons are `catching`. True if the desk has taken it.
    virtual bool catches(std::size_t line, CellView cell) = 0;
  };

  Conveyor(ForwardingCommons& commons, Desk& desk, Egress& egress, Random& random, DropCounts& drops);

  // Before any of the next four.
  void set_time(Instant now, WallTime wall) {
    now_ = now;
    wall_ = wall;
  }
  // They are worked on in place.
  void receive(std::span<const Received> datagrams);
  // One cell that has been unmasked.
  void process(std::size_t line, CellView cell);
  // One cell that is ready for its next link.
  void send_on(RelayId next, std::size_t line, CellView cell);
  Instant poll();

  // After the commons' limits have changed. It forgets the cached keys.
  void renew_cache() { peeler_.emplace(commons_.peeling, random_); }
  [[nodiscard]] RelayLinks& neighbours() { return neighbours_; }
  [[nodiscard]] Egress& egress() { return egress_; }

  // Which of a FairQueue's lines a sender's datagrams wait in.
  [[nodiscard]] std::size_t line_of(const Endpoint& sender) const;
  [[nodiscard]] const CellCounts& counts() const { return counts_; }
  [[nodiscard]] Instant last_heard() const { return last_heard_; }

 private:
  using Marks = std::bitset<kBatchCells>;
  struct Passage {
    const Endpoint* from;
    Endpoint to;
  };

  // The stages of a batch, in order. Returns which of the datagrams were cells.
  Marks unmask(std::span<const Received> datagrams);
  void admit(std::span<const Received> datagrams, Marks are_cells);
  // After peeling. Returns which of the cells need only be sent.
  Marks mask();
  void dispatch(Marks ready);

  void count_hit(const Peeler::Outcome& outcome);
  void act(const Peeler::Outcome& outcome, std::size_t line, CellView cell);
  int misses_allowed();
  void serve_misses();

  ForwardingCommons& commons_;
  Desk& desk_;
  Egress& egress_;
  Random& random_;
  DropCounts& drops_;
  Instant now_{};
  WallTime wall_{};
  std::optional<Peeler> peeler_;
  RelayLinks neighbours_;

  std::vector<CellView> cells_;
  std::array<Passage, kBatchCells> passages_{};
  std::array<Peeler::Outcome, kBatchCells> outcomes_;
  std::vector<RelayLinks::Crossing> crossings_;
  LinkMask::Batch client_masks_{};

  // Anyone can cause a miss for free, so misses wait here and never delay a hit.
  FairQueue misses_{kMostWaitingMisses};
  std::uint64_t arriving_hits_ = 0;
  std::uint64_t arriving_hits_polled_ = 0;
  Instant last_heard_ = kLongAgo;
  CellCounts counts_;
};

}  // namespace spindrift
