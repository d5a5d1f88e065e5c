// The input is a list of frames that come to a DPDK port, each after a delay whose lowest bit says whether to
// mend its checksums. Every datagram is sent back.
#include "tests/fuzz/support.hpp"
#include "tests/unit/port/frames.hpp"

namespace spindrift::test {

std::vector<Bytes> seeds() {
  std::vector<Bytes> all;
  for (const bool ipv6 : {false, true}) {
    Writer seed;
    for (const Bytes& frame : {udp_frame(ipv6, {1, 2, 3}), claim(host(ipv6, 2), mac(2)), question(ipv6, 1),
                               ping_frame(ipv6, {7}), udp_frame(ipv6, {})}) {
      seed.u8(1).sized(1, frame);
    }
    all.push_back(seed.finish());
  }
  return all;
}

void fuzz(ByteView input) {
  ether::Neighbours neighbours;
  Recorder out;
  ether::Station station{own_site(), neighbours, out, false};
  Instant now{1000s};
  std::size_t datagrams = 0;
  for (Reader in{input}; in.remaining() > 0;) {
    const std::uint8_t delay = in.u8();
    Bytes frame = to_bytes(in.sized(1));
    if (delay % 2 == 1 && frame.size() >= (frame.size() > 14 && frame[14] >> 4U == 6 ? 62U : 42U) &&
        frame[13] != 6)
      mend_checksums(MutableBytes{frame}.subspan(14));
    station.poll(now += delay * 200ms);
    const std::size_t before = out.sent.size();
    Received datagram;
    if (station.receive(now, frame, false, datagram)) {
      ++datagrams;
      REQUIRE(datagram.from.address.is_v4() == (frame[12] == 8));
      station.next_hop(now, datagram.from, datagram.bytes);
    }
    REQUIRE(out.sent.size() <= before + 1 && neighbours.size() <= datagrams);
  }
  for (const Bytes& frame : out.sent) REQUIRE(frame[13] == 6 || checksums_hold(ByteView{frame}.subspan(14)));
}

}  // namespace spindrift::test
