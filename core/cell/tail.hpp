#pragma once

#include "core/base/reader.hpp"
#include "core/base/writer.hpp"
#include "core/cell/hop_keys.hpp"

namespace spindrift {

// A one-time address: all that a sender needs to get one cell to whoever built it.
struct Tail {
  static constexpr std::size_t kSize = 6 + 2 + 16 + kHeaderSize;

  RelayId first{};
  Step expiry = 0;  // The earliest of its slots'.
  PayloadKey payload_key;
  Header header{};

  static Tail read(Reader& in, Step now) {
    Tail tail;
    tail.first = RelayId{in.u48()};
    tail.expiry = expand_step(in.u16(), 16, now);
    copy_bytes(in.take(16), tail.payload_key.writable());
    copy_bytes(in.take(kHeaderSize), tail.header);
    return tail;
  }

  template <class Output>
  void write(FieldWriter<Output>& out) const {
    out.u48(static_cast<std::uint64_t>(first)).u16(expiry).bytes(payload_key.expose()).bytes(header);
  }

  // Whether it still has `margin` to live. One that claims more life than any slot can have is no good.
  [[nodiscard]] bool lasts(WallTime now, Duration margin) const {
    return start_of(expiry) > now + margin && expiry <= step_at(now) + kMostStepsAhead;
  }
};

}  // namespace spindrift
