#include "client/daemon/enclosures.hpp"

#include <fmt/core.h>

#include <nlohmann/json.hpp>

#include "client/daemon/anon_answer.hpp"
#include "client/daemon/passed_descriptors.hpp"
#include "client/proxy/catcher_socket.hpp"
#include "client/tunnel/tunnel.hpp"
#include "core/base/user_error.hpp"
#include "core/runtime/clock.hpp"
#include "core/runtime/tun_device.hpp"

namespace spindrift {
namespace {

// A program may end with its last words still on their way.
constexpr Duration kQuietBeforeClosing = 2s;
constexpr Duration kLongestLinger = 10s;

// In the order of a request's descriptors.
enum PassedEnd : std::uint8_t { kTunEnd, kDnsUdpEnd, kDnsTcpEnd, kCatcherEnd, kLifelineEnd, kPassedEnds };

std::optional<ExitChoice> exit_asked_for(const ControlRequest& request, const Tunnel& tunnel) {
  if (!request.body->contains("exit")) return std::nullopt;
  ExitChoice choice = ExitChoice::parse(request.body->at("exit").get<std::string>());
  if (choice.is_off()) return choice;
  // The name must not come to mean another exit than it does for the rest of this client.
  if (const ExitChoice& usual = tunnel.main().outlet().choice(); !choice.key && choice.name == usual.name)
    choice.key = usual.key;
  const std::size_t matches = choice.matches(tunnel.overlay().layers().relays()).size();
  if (matches == 0)
    throw UserError{fmt::format("no listed exit fits \"{}\"; see `spindrift exit list`", choice.shown())};
  if (matches > 1 && choice.kind == ExitChoice::Kind::kNamed)
    throw UserError{"several exits have this name; choose one by its relay id from `spindrift exit list`"};
  return choice;
}

}  // namespace

class Enclosures::Enclosure {
 public:
  Enclosure(Enclosures& owner, std::span<FileDescriptor> ends, const std::optional<ExitChoice>& exit,
            bool has_ipv6)
      : owner_{owner},
        lifeline_{as_pipe_to_read(std::move(ends[kLifelineEnd]))},
        device_{owner.loop_, std::move(ends[kTunEnd]), [this](MutableBytes packet) { receive(packet); },
                [this] { destroy(); }},
        persona_{owner.tunnel_.new_persona(
            [this](ByteView packet, std::uint16_t segment_size) { device_.write(packet, segment_size); },
            exit)},
        catcher_{owner.loop_, as_tcp_listener(std::move(ends[kCatcherEnd])), persona_->catcher()},
        dns_{owner.loop_,
             {.private_ranges = {owner.tunnel_.plan().ipv4_range(), overlay_ipv6_range()}},
             [this, has_ipv6](const std::string& name, std::function<void(AnonAnswer)> done) {
               resolve(name, has_ipv6, std::move(done));
             },
             {std::move(ends[kDnsUdpEnd]), std::move(ends[kDnsTcpEnd])}},
        lifeline_watch_{owner.loop_, lifeline_.get(), [this](bool, bool) { on_program_ended(); }},
        linger_{owner.loop_, [this] { close_if_quiet(); }} {
    dns_.divert([this](Bytes query, std::function<void(ByteView)> reply) {
      persona_->ask_exit_resolver(monotonic_now(), std::move(query), std::move(reply));
    });
    lifeline_watch_.want(true, false);
  }

  [[nodiscard]] bool has_ended() const { return ended_.has_value(); }
  [[nodiscard]] const ExitChoice& exit() const { return persona_->outlet().choice(); }

 private:
  void receive(ByteView packet) {
    last_packet_ = monotonic_now();
    persona_->from_interface(last_packet_, packet);
  }

  void resolve(const std::string& name, bool has_ipv6, std::function<void(AnonAnswer)> done) {
    persona_->resolve(monotonic_now(), name,
                      [&plan = owner_.tunnel_.plan(), has_ipv6, done = std::move(done)](
                          Resolver::Outcome outcome, const Lease* lease) {
                        done(dns_answer(plan, outcome, lease, has_ipv6));
                      });
  }

  void on_program_ended() {
    lifeline_watch_.want(false, false);
    ended_ = monotonic_now();
    linger_.start(kQuietBeforeClosing);
  }

  void close_if_quiet() {
    const Instant now = monotonic_now();
    const Instant closing =
        std::min(last_packet_ + kQuietBeforeClosing, ended_.value_or(now) + kLongestLinger);
    if (now >= closing) return destroy();
    linger_.start(closing - now);
  }

  void destroy() {
    owner_.open_.remove_if([this](const Enclosure& other) { return &other == this; });
  }

  Enclosures& owner_;
  Instant last_packet_ = kLongAgo;
  std::optional<Instant> ended_;
  FileDescriptor lifeline_;
  TunDevice device_;
  std::shared_ptr<Persona> persona_;
  CatcherSocket catcher_;
  DnsServer dns_;
  FdWatch lifeline_watch_;
  Timer linger_;
};

Enclosures::Enclosures(EventLoop& loop, Tunnel& tunnel) : loop_{loop}, tunnel_{tunnel} {}

Enclosures::~Enclosures() = default;

nlohmann::json Enclosures::open(const ControlRequest& request) {
  const std::optional<ExitChoice> exit = exit_asked_for(request, tunnel_);
  if (size() >= kMost)
    throw UserError{fmt::format("{} programs are running enclosed, which is the limit; end one", kMost)};
  nlohmann::json result{{"ipv4", tunnel_.plan().own(false).to_string()},
                        {"ipv6", tunnel_.plan().own(true).to_string()}};
  if (request.descriptors.empty()) return result;
  if (request.descriptors.size() != kPassedEnds)
    throw UserError{
        "`run` takes a TUN, a resolver's UDP and TCP sockets, a TCP listener and a pipe; use `spindrift "
        "run`"};
  if (open_.size() >= kMost) open_.erase(std::ranges::find_if(open_, &Enclosure::has_ended));
  const bool has_ipv6 = request.body->value("has_ipv6", false);
  result["exit"] = open_.emplace_back(*this, request.descriptors, exit, has_ipv6).exit().shown();
  return result;
}

std::size_t Enclosures::size() const {
  return static_cast<std::size_t>(std::ranges::count(open_, false, &Enclosure::has_ended));
}

}  // namespace spindrift
