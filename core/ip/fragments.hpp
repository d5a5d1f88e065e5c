#pragma once

#include <list>
#include <map>

#include "core/base/random.hpp"
#include "core/ip/packet.hpp"

namespace spindrift {

// Writes a UDP or ICMP packet from build_ip() so that it fits a path with this MTU. In IPv4 the routers are
// left to split it; in IPv6 only the sender may.
void write_to_fit(MutableBytes packet, std::size_t mtu, Random& random, const PacketWriter& write);

// Puts fragments together again. When full, it gives up the packet that began first.
class Reassembler {
 public:
  static constexpr std::size_t kMostPackets = 64;
  static constexpr std::size_t kMostFragments = 128;  // Of one packet.
  static constexpr Duration kLongestWait = 5s;

  struct Result {
    bool accepted = false;  // Not if it is no fragment, is malformed, or overlaps another.
    Bytes whole;            // Empty until the last one has come.
  };
  Result add(Instant now, ByteView bytes);

 private:
  struct Key {
    IpAddress source;
    IpAddress destination;
    std::uint32_t id = 0;
    std::uint8_t protocol = 0;
    bool operator==(const Key&) const = default;
  };
  struct Fragment {
    Key key;
    std::size_t offset = 0;
    bool last = false;
    ByteView data;
  };
  struct Partial {
    Key key;
    Instant began;
    std::map<std::size_t, Bytes> pieces{};  // By their offsets.
    std::size_t received = 0;
    std::optional<std::size_t> size{};
  };

  static std::optional<Fragment> parse(ByteView bytes);
  static bool insert(Partial& partial, const Fragment& fragment);
  static Bytes join(const Partial& partial);

  std::list<Partial> partials_;  // Oldest first.
};

}  // namespace spindrift
