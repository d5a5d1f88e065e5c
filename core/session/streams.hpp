#pragma once

#include <set>

#include "core/session/buffers.hpp"
#include "core/session/sent_packet.hpp"

namespace spindrift {

// Two-way byte streams with flow control. The session's initiator opens the even ids, its peer the odd.
class Streams {
 public:
  static constexpr std::size_t kMostOpen = 512;
  static constexpr std::uint64_t kFirstCredit = std::uint64_t{32} << 10U;
  // What the windows of all streams may have beyond that. There is room for all that is promised, so readers
  // who stall cannot hold up the others.
  static constexpr std::uint64_t kSharedCredit = std::uint64_t{24} << 20U;
  static constexpr std::size_t kMostBytes = std::size_t{16} << 20U;  // To send, over all streams.

  struct Input {
    StreamId id;
    Bytes bytes;
    bool ended;  // Nothing more will come.
    bool reset;  // And what came may be incomplete.
  };

  Streams(Budget& budget, bool initiator);
  Streams(const Streams&) = delete;
  Streams& operator=(const Streams&) = delete;

  // A larger `window` saves a long answer its first round trips. It is granted if there is plenty to spare.
  std::optional<StreamId> open(std::uint64_t window = kFirstCredit);
  // How much to write now, so that it can all be sent, and so that about `queue` bytes wait over all streams.
  [[nodiscard]] std::size_t room(StreamId id, std::size_t queue) const;
  // Takes all of the bytes or, if there is no room, none.
  bool write(StreamId id, Bytes bytes, bool last);
  void reset(StreamId id);
  // A stream on which something has arrived since it was last named here. The peer's new ones show this way.
  std::optional<StreamId> next_arrival();
  // Up to a ByteQueue's piece. The peer gets credit only for what is read.
  Input read(StreamId id, std::size_t most = ByteQueue::kPiece);
  // All that has arrived on the next such stream.
  std::optional<Input> read();
  [[nodiscard]] std::size_t unread(StreamId id) const;
  [[nodiscard]] bool is_reset_by_peer(StreamId id) const;
  // The peer's streams are refused until this is called.
  void accept_incoming() { accepting_ = true; }

  [[nodiscard]] bool has_pending() const { return !turns_.empty(); }
  [[nodiscard]] std::size_t unsent() const;
  void write(Draft& draft);
  void on_acked(const Chunk& chunk);
  void on_lost(const Chunk& chunk);

  // Returns false if there is no room for the frame, which must then not be acknowledged.
  [[nodiscard]] bool receive(const StreamFrame& frame);
  [[nodiscard]] bool receive(const CreditFrame& frame);
  void receive(const ResetFrame& frame);

 private:
  enum class Ending : std::uint8_t { kOpen, kToSend, kSent, kAcked };

  struct Stream {
    Stream(Allowance& sending, Allowance& receiving) : out{sending}, in{receiving}, unread{receiving} {}
    SendBuffer out;
    std::uint64_t may_send = kFirstCredit;
    Ending ending = Ending::kOpen;
    Ending resetting = Ending::kOpen;

    ReceiveBuffer in;
    ByteQueue unread;
    std::uint64_t consumed = 0;
    std::uint64_t furthest = 0;
    std::optional<std::uint64_t> final_size;
    std::uint64_t window = kFirstCredit;
    std::uint64_t granted = kFirstCredit;
    bool sender_hungry = false;
    bool reader_behind = false;
    bool credit_to_send = false;
    bool peer_reset = false;
    bool end_read = false;
  };

  Stream* find(StreamId id);
  Stream& add(StreamId id);
  // Returns true the first time that it sees one of the peer's ids.
  bool use_up(StreamId id);
  [[nodiscard]] bool has_place_for(StreamId id) const;
  Stream* find_or_accept(StreamId id);
  void on_read(Stream& stream, std::size_t bytes);
  void set_window(Stream& stream, std::uint64_t window);
  void write_frame(StreamId id, Stream& stream, Draft& draft);
  // Gives the stream a turn if it has something to send, and forgets it if it is over.
  void review(StreamId id, Stream& stream);

  Allowance sending_;
  Allowance receiving_;
  Allowance table_;  // Never refused, since kMostOpen bounds it, but it leaves the buffers less.
  std::uint64_t shared_credit_used_ = 0;
  Bytes in_order_;
  StreamId next_id_;
  bool accepting_ = false;
  std::map<StreamId, Stream> streams_;
  std::set<StreamId> turns_;
  StreamId last_turn_ = 0;
  std::set<StreamId> readable_;
  // The peer's ids that have been used: all below the floor, and a bounded number above it.
  std::set<StreamId> peer_ids_;
  std::uint64_t peer_floor_ = 0;
};

}  // namespace spindrift
