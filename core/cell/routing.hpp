#pragma once

#include "core/base/reader.hpp"
#include "core/base/writer.hpp"
#include "core/cell/expiry.hpp"
#include "core/cell/format.hpp"

namespace spindrift {

// What a slot tells its relay.
struct Routing {
  Section section = Section::kHead;
  Command command = Command::kForward;
  Step expiry = 0;
  std::uint64_t target = 0;  // A RelayId, a Handle or a Role, as the command has it.

  static Routing read(Reader& in, Step now) {
    const std::uint8_t first = in.u8();
    return {.section = (first & kTailBit) != 0 ? Section::kTail : Section::kHead,
            .command = static_cast<Command>(first & ~kTailBit),
            .expiry = expand_step(in.u8(), 8, now),
            .target = in.u48()};
  }

  void write(SpanWriter& out) const {
    out.u8((section == Section::kTail ? kTailBit : 0U) | static_cast<unsigned>(command))
        .u8(expiry)
        .u48(target);
  }

  [[nodiscard]] bool valid() const {
    if (section == Section::kHead) return command == Command::kForward || command == Command::kJoin;
    return command == Command::kForward || command == Command::kHandOver || command == Command::kDeliver;
  }

 private:
  static constexpr unsigned kTailBit = 0x80;
};

}  // namespace spindrift
