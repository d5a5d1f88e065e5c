// Attaches to one relay and sends it cells that it hands straight back, or cannot open.
//
//   bench_flood KEY ADDRESS SECONDS cached|fresh|unknown window|rate NUMBER
//
// `cached` cells share one slot key, each `fresh` one has its own, and `unknown` ones are random bytes, which
// cost the relay an X25519 and the sender nothing. They go out with NUMBER in flight, or NUMBER a second.

#include <fmt/core.h>

#include "core/base/text.hpp"
#include "core/base/user_error.hpp"
#include "core/cell/builder.hpp"
#include "core/crypto/chacha_random.hpp"
#include "core/link/attachment.hpp"
#include "core/records/network.hpp"
#include "core/runtime/clock.hpp"
#include "core/runtime/daemon/driver.hpp"
#include "core/runtime/udp_socket.hpp"

namespace spindrift {
namespace {

constexpr Duration kAttachPatience = 10s;
// After so long a silence, what is in flight has been lost.
constexpr Duration kLossTimeout = 100ms;
constexpr std::uint64_t kMostPerTurn = 512;

struct Plan {
  PublicIdentity relay;
  Endpoint address;
  Duration length;
  std::string kind;
  bool paced;
  std::uint64_t number;
};

Plan plan_of(const std::vector<std::string>& words) {
  const auto check = [](bool sound) {
    if (!sound) throw UserError{"usage: KEY ADDRESS SECONDS cached|fresh|unknown window|rate NUMBER"};
  };
  check(words.size() == 6);
  const auto relay = PublicIdentity::parse(words[0]);
  const auto address = Endpoint::parse(words[1], kDefaultPort);
  const auto seconds = parse_number(words[2], 60);
  const auto number = parse_number(words[5], 1'000'000);
  check(relay && address && seconds && number);
  check(words[3] == "cached" || words[3] == "fresh" || words[3] == "unknown");
  check(words[4] == "window" || words[4] == "rate");
  return {*relay, *address, std::chrono::seconds{*seconds}, words[3], words[4] == "rate", *number};
}

class Sender {
 public:
  explicit Sender(Plan plan)
      : plan_{std::move(plan)},
        socket_{
            loop_,
            {},
            [this](const Endpoint& from, MutableBytes run, std::size_t size) { receive(from, run, size); }},
        link_{plan_.relay, {plan_.address}, made_, random_, socket_, drops_},
        driver_{loop_, [this](Instant now) {
                  const Instant next = poll(now);
                  socket_.flush();
                  return next;
                }} {}

  void run() {
    driver_.run();
    fmt::print("{{\"sent\": {}, \"returned\": {}}}\n", sent_, returned_);
  }

 private:
  void receive(const Endpoint& from, MutableBytes run, std::size_t size) {
    const Instant now = monotonic_now();
    // To save time, a run's first datagram speaks for the rest, among which a pong is too rare to matter.
    if (!link_.receive(now, from, run.first(std::min(size, run.size())))) return;
    returned_ += run.size() / size;
    in_flight_ -= std::min<std::uint64_t>(in_flight_, run.size() / size);
    last_progress_ = now;
  }

  Instant poll(Instant now) {
    const Instant next = link_.poll(now);
    if (!began_ && !link_.up()) {
      if (now > made_ + kAttachPatience) throw UserError{"the relay does not answer"};
      return next;
    }
    if (!began_) began_ = last_progress_ = now;
    if (now >= *began_ + plan_.length) {
      loop_.stop();
      return now;
    }
    for (std::uint64_t count = std::min(due(now), kMostPerTurn); count > 0; --count) send(now);
    return due(now) > 0 ? now : now + 1ms;
  }

  std::uint64_t due(Instant now) {
    if (plan_.paced) return static_cast<std::uint64_t>(seconds_of(now - *began_) * plan_.number) - sent_;
    if (now - last_progress_ > kLossTimeout) {
      in_flight_ = 0;
      last_progress_ = now;
    }
    return plan_.number - in_flight_;
  }

  // A tail's slot does not cover the body, so any body will do, and the sender outruns the relay.
  void send(Instant now) {
    const CellView cell{datagram_};
    if (plan_.kind == "unknown") {
      random_.fill(cell.header().first<kHiddenOffset>());
    } else {
      const WallTime time = link_.guard_time(now);
      if (!key_ || plan_.kind == "fresh")
        key_ = SlotKey::generate(link_.descriptor()->onion.current(time), random_);
      const std::array hops{Hop{link_.descriptor()->id, &key_.value(), step_at(time) + 3}};
      copy_bytes(build_tail(hops, link_.handle(), random_.array<16>(), {}, random_).header, cell.header());
    }
    link_.send(now, cell);
    ++sent_;
    ++in_flight_;
  }

  Plan plan_;
  Instant made_ = monotonic_now();
  ChaChaRandom random_;
  DropCounts drops_;
  EventLoop loop_;
  UdpSocket socket_;
  Attachment link_;
  Driver driver_;
  std::optional<SlotKey> key_;
  Datagram datagram_{};
  std::optional<Instant> began_;
  Instant last_progress_{};
  std::uint64_t sent_ = 0;
  std::uint64_t returned_ = 0;
  std::uint64_t in_flight_ = 0;
};

}  // namespace
}  // namespace spindrift

int main(int argc, char** argv) {
  using namespace spindrift;
  return run_program("bench_flood", [&] { Sender{plan_of({argv + 1, argv + argc})}.run(); });
}
