#pragma once

#include <set>

#include "core/session/buffers.hpp"
#include "core/session/sent_packet.hpp"

namespace spindrift {

// Two-way byte streams with flow control. The session's initiator opens the even ids, its peer the odd.
class Streams {
 public:
  static constexpr std::size_t kMostOpen = 256;
  static constexpr std::uint64_t kWindow = std::uint64_t{2} << 20U;
  static constexpr std::size_t kMostBytes = std::size_t{16} << 20U;  // Each way, over all streams.

  struct Input {
    StreamId id;
    Bytes bytes;
    bool ended;  // Nothing more will come.
    bool reset;  // And what came may be incomplete.
  };

  Streams(Budget& budget, bool initiator);
  Streams(const Streams&) = delete;
  Streams& operator=(const Streams&) = delete;

  std::optional<StreamId> open();
  // Takes all of the bytes or, if there is no room, none.
  bool write(StreamId id, Bytes bytes, bool last);
  void reset(StreamId id);
  // What has arrived on some stream since it was last read. A stream that the peer opened first shows here.
  std::optional<Input> read();
  // The peer's streams are refused until this is called.
  void accept_incoming() { accepting_ = true; }

  [[nodiscard]] bool has_pending() const { return !turns_.empty(); }
  [[nodiscard]] std::size_t unsent() const;
  void write(Draft& draft);
  void on_acked(const Chunk& chunk);
  void on_lost(const Chunk& chunk);

  // Returns false if there is no room for the frame, which must then not be acknowledged.
  [[nodiscard]] bool receive(const StreamFrame& frame);
  void receive(const CreditFrame& frame);
  void receive(const ResetFrame& frame);

 private:
  enum class Ending : std::uint8_t { kOpen, kToSend, kSent, kAcked };

  struct Stream {
    Stream(Allowance& sending, Allowance& receiving) : out{sending}, in{receiving} {}
    SendBuffer out;
    std::uint64_t may_send = kWindow;
    Ending ending = Ending::kOpen;
    Ending resetting = Ending::kOpen;

    ReceiveBuffer in;
    Bytes unread;  // Charged by its capacity.
    std::uint64_t furthest = 0;
    std::optional<std::uint64_t> final_size;
    std::uint64_t granted = kWindow;
    bool credit_to_send = false;
    bool peer_reset = false;
    bool end_read = false;
  };

  Stream* find(StreamId id);
  // Returns true the first time that it sees one of the peer's ids.
  bool use_up(StreamId id);
  Stream* find_or_accept(StreamId id);
  void write_frame(StreamId id, Stream& stream, Draft& draft);
  // Gives the stream a turn if it has something to send, and forgets it if it is over.
  void review(StreamId id, Stream& stream);

  Allowance sending_;
  Allowance receiving_;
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
