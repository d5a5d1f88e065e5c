#include "core/session/frames.hpp"

namespace spindrift {
namespace {

ByteView whole_items(Reader& in, std::size_t item_size) {
  in.require(in.remaining() % item_size == 0);
  return in.rest();
}

DatagramFrame read_datagram(Reader& in) {
  const DatagramFrame frame{in.u32(), in.u16(), in.u16(), in.rest()};
  in.require(!frame.data.empty() && frame.offset + frame.data.size() <= frame.size);
  return frame;
}

Frame read_frame(FrameType type, Reader& in) {
  switch (type) {
    case FrameType::kAck:
      return AckFrame{in.u32(), in.u16() * kAckHoldUnit, whole_items(in, kAckBlockSize)};
    case FrameType::kTails:
      return TailsFrame{whole_items(in, Tail::kSize)};
    case FrameType::kLane:
      return LaneFrame{in.u8(), in.u48(), in.rest()};
    case FrameType::kDatagram:
      return read_datagram(in);
    case FrameType::kStream: {
      const StreamId id = in.u32();
      const std::uint64_t offset = in.u48();
      const unsigned flags = in.u8();
      return StreamFrame{id, offset, (flags & StreamFrame::kLast) != 0, in.rest(),
                         (flags & StreamFrame::kHungry) != 0};
    }
    case FrameType::kCredit:
      return CreditFrame{in.u32(), in.u48()};
    case FrameType::kReset:
      return ResetFrame{in.u32()};
    case FrameType::kClose:
      return CloseFrame{};
    case FrameType::kResume:
      return ResumeFrame{in.take(16)};
    case FrameType::kDistrust:
      return DistrustFrame{in.integer(kPacketNumberSize)};
    default:
      return PingFrame{};
  }
}

}  // namespace

bool Contents::parse(ByteView plaintext) {
  frames.clear();
  Reader in{plaintext};
  tails_lacking = in.u16();
  while (in.remaining() > 0) {
    const auto type = static_cast<FrameType>(in.u8());
    if (type == FrameType::kPadding) break;
    Reader value{in.sized(2)};
    frames.push_back(read_frame(type, value));
    in.require(value.ok());
  }
  return in.ok();
}

}  // namespace spindrift
