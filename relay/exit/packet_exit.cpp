#include "relay/exit/packet_exit.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "core/runtime/clock.hpp"
#include "core/runtime/log.hpp"

namespace spindrift {
namespace {

constexpr Duration kProbeInterval = 1s;
constexpr unsigned kProbesToLose = 4;
constexpr std::uint16_t kProbePort = 9;
constexpr std::size_t kTtlOffset = 8;
constexpr std::size_t kIpv4DestinationOffset = 16;
constexpr std::size_t kIpv6DestinationOffset = 24;

// The kernel may still know the flows of the last run's clients.
std::uint16_t any_client_number(Random& random) {
  return static_cast<std::uint16_t>(InnerRanges::kFirstClient +
                                    random.below(InnerRanges::kLastClient - InnerRanges::kFirstClient));
}

}  // namespace

PacketExit::PacketExit(EventLoop& loop, Context& context, Options options)
    : device_{loop, options.interface, [this](MutableBytes packet) { from_interface(packet); },
              [this] {
                interface_gone_ = true;
                router_.set_halted(true);
              }},
      nat_{device_.name(), device_.index(), options.policy, context.random},
      router_{context,
              {.ranges = nat_.ranges(),
               .first_number = any_client_number(context.random),
               .has_ipv6 = nat_.has_ipv6(),
               .policy = std::move(options.policy),
               .is_own_address = std::move(options.is_own_address),
               .transport_of = std::move(options.transport_of),
               .spend = std::move(options.spend),
               .write = [this](ByteView packet,
                               std::uint16_t segment_size) { device_.write(packet, segment_size); }}},
      shaper_timer_{loop,
                    [this] {
                      shaper_due_ = kNever;
                      router_.poll(monotonic_now());
                      wait_for_shaper();
                    }},
      probe_timer_{loop, [this] { probe(); }},
      probe_secret_{context.random.array<16>()} {
  device_.after_reading([this] {
    router_.flush();
    wait_for_shaper();
  });
  probe();
}

void PacketExit::from_client(Instant now, SessionId session, ByteView carried, Transport& transport) {
  router_.from_client(now, session, carried, transport);
  wait_for_shaper();
}

void PacketExit::set_policy(ExitPolicy policy) {
  if (nat_.is_stricter_than(policy))
    log_warning("the exit sends packets to a newly allowed private range only after a restart");
  router_.set_policy(std::move(policy));
}

void PacketExit::from_interface(ByteView packet) {
  // The kernel announces its multicast groups when forwarding is turned on.
  if (packet.size() >= ip_header_size(true) && packet[0] >> 4U == 6 && packet[kIpv6DestinationOffset] == 0xff)
    return;
  const bool ipv4 = packet.size() >= ip_header_size(false) && packet[0] >> 4U == 4;
  const auto number =
      ipv4 ? nat_.ranges().number_at(IpAddress::v4(Reader{packet.subspan(kIpv4DestinationOffset)}.u32()))
           : std::nullopt;
  if (number == InnerRanges::kProbeSource) return;  // The kernel's advice to take a shorter way.
  if (number != InnerRanges::kProbeDestination) return router_.from_interface(monotonic_now(), packet);
  if (!std::ranges::equal(packet.last(probe_secret_.size()), probe_secret_)) return;
  probes_unanswered_ = 0;
  rules_gone_ = packet[kTtlOffset] != KernelNat::kProbeMark;
  router_.set_halted(rules_gone_);
}

void PacketExit::wait_for_shaper() {
  const Instant due = router_.deadline();
  if (due >= shaper_due_) return;
  shaper_due_ = due;
  const Instant now = monotonic_now();
  shaper_timer_.start(std::max(due, now) - now);
}

// Without privileges the rules cannot be read, so a packet is sent through them and back.
void PacketExit::probe() {
  Writer udp;
  udp.u16(kProbePort).u16(kProbePort).u16(8 + probe_secret_.size()).u16(0).bytes(probe_secret_);
  const Segment datagram{.protocol = Protocol::kUdp, .kind = Segment::Kind::kDatagram, .bytes = udp.view()};
  Bytes packet;
  build_ip(datagram, nat_.ranges().address_of(InnerRanges::kProbeSource, false),
           nat_.ranges().address_of(InnerRanges::kProbeDestination, false), packet);
  device_.write(packet);
  probes_unanswered_ = std::min(probes_unanswered_ + 1, kProbesToLose + 1);
  probe_timer_.start(kProbeInterval);
}

std::string PacketExit::problem() const {
  if (interface_gone_) return fmt::format("the interface {} was deleted; restart the relay", device_.name());
  if (rules_gone_) return nat_.problem_without_rules();
  if (std::string problem = nat_.problem(); !problem.empty()) return problem;
  if (probes_unanswered_ <= kProbesToLose) return {};
  return fmt::format(
      "packets from {0} are not forwarded; let your firewall forward whatever comes from or goes to {0}, or "
      "restart the relay if that interface has been down",
      device_.name());
}

}  // namespace spindrift
