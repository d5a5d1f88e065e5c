// The directory at scale. Each mode prints one JSON object; directory.py runs them.
#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <ctime>
#include <fstream>

#include "core/base/text.hpp"
#include "tests/bench/directory_crowd.hpp"
#include "tests/sim/model/peers.hpp"

namespace spindrift::sim {
namespace {

constexpr std::uint64_t kSeed = 1;
// Only these are ever looked up, so only they need signatures, which would take minutes for a million.
constexpr std::size_t kSignedNames = 10'000;
constexpr std::size_t kSessions = 2000;
constexpr std::size_t kCommits = 500;

void require(bool condition, const char* problem) {
  if (!condition) throw std::runtime_error{problem};
}

double micros_taken(const std::function<void()>& work) {
  const auto start = std::chrono::steady_clock::now();
  work();
  return std::chrono::duration<double, std::micro>{std::chrono::steady_clock::now() - start}.count();
}

double processor_micros_taken(const std::function<void()>& work) {
  const std::clock_t start = std::clock();
  work();
  return 1e6 * static_cast<double>(std::clock() - start) / CLOCKS_PER_SEC;
}

std::string quantiles(std::vector<double> values) {
  std::ranges::sort(values);
  return fmt::format(R"({{"median": {:.1f}, "p99": {:.1f}}})", values[values.size() / 2],
                     values[values.size() * 99 / 100]);
}

double resident_mb() {
  double pages = 0;
  std::ifstream{"/proc/self/statm"} >> pages >> pages;
  return pages * getpagesize() / 1e6;
}

// Scattered, so that the signed ones lie all over the store.
std::string name_of(std::size_t number) {
  return fmt::format("site-{:016x}.anon", number * 0x9e3779b97f4a7c15U);
}

// Makes leases as the network's first authority would store them.
class LeaseMaker {
 public:
  explicit LeaseMaker(RelayNetwork& network) : network_{network} {}

  void add(std::size_t number, Store::Transaction& transaction) {
    const Network& network = network_.network;
    const WallTime now = true_time(network_.world.now());
    Random& random = network_.world.random();
    lease_.ipv4 = network.ipv4_range.address.v4_value() + network.local_size() +
                  number * 1'000'003 % (network.range_size() - network.local_size());
    lease_.expires = std::chrono::floor<std::chrono::days>(now) + Lease::kLife;
    if (number < kSignedNames || document_.empty()) {
      lease_.claim = Claim::sign(Identity{IdentitySeed::generate(random)}, name_of(number));
      document_ = lease_.to_document().sign(network_.authority.identity.signing).encode();
    } else {
      lease_.claim.identity.signing = random.array<32>();
      lease_.claim.name = name_of(number);
    }
    Ledger::write_granted(now, lease_, document_, transaction);
  }

 private:
  RelayNetwork& network_;
  Lease lease_;
  Bytes document_;
};

void commit(Store& store, WallTime now, Store::Transaction transaction) {
  store.commit(now, std::move(transaction),
               [](Store::Outcome outcome) { require(outcome == Store::Outcome::kDone, "a commit failed"); });
}

// In the order of the keys, which is many times quicker. Then times further claims' commits, one by one.
void fill(std::size_t names, const std::string& file) {
  World world{kSeed, {}};
  RelayNetwork network{world, {.share_one_table = true}};
  const WallTime now = true_time(world.now());
  LeaseMaker maker{network};
  Store::Transaction all;
  for (std::size_t number = 0; number < names - kCommits; ++number) maker.add(number, all);
  std::ranges::sort(all.writes, {}, &Store::Write::key);
  SqliteStore store{file};
  for (std::span rest{all.writes}; !rest.empty();) {
    const std::span batch = rest.first(std::min(rest.size(), Store::kMostKeys));
    commit(store, now, {{}, {batch.begin(), batch.end()}});
    rest = rest.subspan(batch.size());
  }
  std::vector<double> times;
  for (std::size_t number = names - kCommits; number < names; ++number) {
    Store::Transaction one;
    maker.add(number, one);
    times.push_back(micros_taken([&] { commit(store, now, one); }));
  }
  fmt::print(R"({{"commit_us": {}}})", quantiles(times));
}

// Stands between a node and the world, and adds up the processor time that the node takes.
class Stopwatch final : public Node {
 public:
  explicit Stopwatch(SimRelay& relay) : relay_{relay} { relay.host.run(this); }
  ~Stopwatch() override { relay_.host.run(&relay_); }

  void receive(Instant now, std::uint16_t port, const Endpoint& from, MutableBytes datagram) override {
    micros += processor_micros_taken([&] { relay_.receive(now, port, from, datagram); });
  }
  Instant poll(Instant now) override {
    Instant next;
    micros += processor_micros_taken([&] { next = relay_.poll(now); });
    return next;
  }

  double micros = 0;

 private:
  SimRelay& relay_;
};

// Looks names up, each in a session of its own as a client would, but over one tree.
class Asker final : public SimPeer {
 public:
  explicit Asker(RelayNetwork& network) : SimPeer{network, kBalancedProfile} {}

  Instant poll(Instant now) override {
    Instant next = overlay->poll(now);
    while (asked_ < wanted && sessions_.size() < 64) ask(now);
    for (const auto& session : sessions_) {
      next = std::min(next, session->poll(now));
      require(!session->failed(), "a session failed");
      if (session->idle()) session->close(now);
    }
    if (sessions_.remove_if([](const auto& session) { return session->idle(); }) > 0) next = now;
    return std::min(next, overlay->poll_links(now));
  }

  std::size_t wanted = 0;
  std::size_t found = 0;

 private:
  void ask(Instant now) {
    if (!tree_) tree_ = overlay->new_tree();
    sessions_.push_back(overlay->open_directory(tree_, overlay->network().authorities.front()));
    sessions_.back()->ask(now, LookUpRequest{name_of(asked_++)}, [this](Instant at, const Reply& reply) {
      require(Lease::verify(reply.document, overlay->network(), true_time(at)).has_value(),
              "a name is missing");
      ++found;
    });
  }

  std::size_t asked_ = 0;
  std::shared_ptr<Tree> tree_;
  std::list<std::unique_ptr<DirectorySession>> sessions_;
};

std::uint64_t bytes_of_host(const Host& host) { return host.bytes_sent + host.bytes_received; }

void connect(Crowd& crowd, const SimPeer& client) {
  for (int seconds = 0; !client.connected(); ++seconds) {
    require(seconds < 300, "the client did not connect");
    crowd.run_for(1s);
  }
}

void serve(std::size_t relays, const std::string& file) {
  World world{kSeed, {}};
  RelayNetwork network{world, {.share_one_table = true, .first_store = file}};
  const double empty_mb = resident_mb();
  Crowd crowd{network, relays};
  std::vector<double> times;
  for (std::size_t number = kSessions; number < kSignedNames; ++number) {
    times.push_back(micros_taken([&, name = name_of(number)] {
      network.authority.node->directory()->leases().ledger().find(
          name, [](const Reply& reply) { require(reply.status == Status::kOk, "a name is missing"); });
    }));
  }
  const double full_mb = resident_mb();

  Asker asker{network};
  connect(crowd, asker);
  const Stopwatch authority{network.authority};
  const std::uint64_t bytes_before = bytes_of_host(network.authority.host);
  asker.wanted = kSessions;
  asker.host.wake();
  require(world.run_until([&] { return asker.found == kSessions; }, 2min), "the look-ups did not finish");
  fmt::print(R"({{"relays": {}, "find_us": {}, "session_cpu_us": {:.0f}, "session_bytes": {}, )"
             R"("rss_mb": {:.1f}, "rss_before_relays_mb": {:.1f}}})",
             crowd.listed(), quantiles(times), authority.micros / kSessions,
             (bytes_of_host(network.authority.host) - bytes_before) / kSessions, full_mb, empty_mb);
}

struct Traffic {
  std::uint64_t sent = 0;
  std::uint64_t received = 0;

  [[nodiscard]] std::string json() const {
    return fmt::format(R"({{"sent_mb": {:.3f}, "received_mb": {:.3f}}})", sent / 1e6, received / 1e6);
  }
};

void stay_current(std::size_t relays, std::size_t authorities) {
  World world{kSeed, {}};
  RelayNetwork network{world, {.share_one_table = true, .authorities = authorities}};
  Crowd crowd{network, relays};
  // Until the crowd's arrival is no longer news.
  crowd.run_for(7min);
  SimClient client{network};
  connect(crowd, client);
  const Traffic bootstrap{client.host.bytes_sent, client.host.bytes_received};
  crowd.run_for(10min);

  Traffic syncing;
  Traffic between;
  const Stopwatch authority{network.authority};
  Instant last_syncing = kLongAgo;
  for (const Instant end = world.now() + 1h; world.now() < end;) {
    client.host.bytes_sent = client.host.bytes_received = 0;
    crowd.run_for(100ms);
    require(client.overlay->view().current(world.now()), "the client fell behind");
    if (client.overlay->syncing()) last_syncing = world.now();
    Traffic& traffic = world.now() < last_syncing + 1s ? syncing : between;
    traffic.sent += client.host.bytes_sent;
    traffic.received += client.host.bytes_received;
  }
  const RelayTable& table = *client.overlay->view().relays();
  const RelayTable& truth = network.authority.node->relays();
  require(table.usable() * 100 >= truth.usable() * 99, "the client lacks relays");
  fmt::print(R"({{"relays": {}, "bootstrap": {}, "hour_syncing": {}, "hour_keepalives": {}, )"
             R"("hour_total_mb": {:.3f}, "authority_cpu_s": {:.1f}}})",
             table.usable(), bootstrap.json(), syncing.json(), between.json(),
             (syncing.sent + syncing.received + between.sent + between.received) / 1e6,
             authority.micros / 1e6);
}

std::size_t number_in(const std::string& word, std::size_t least, std::size_t most) {
  const std::size_t number = parse_number(word, most).value_or(0);
  if (number < least) throw std::runtime_error{fmt::format("{} must be from {} to {}", word, least, most)};
  return number;
}

void run(const std::vector<std::string>& words) {
  const std::string mode = words.size() == 3 ? words[0] : "";
  if (mode == "fill") return fill(number_in(words[1], 2 * kSignedNames, 4'000'000), words[2]);
  require(mode == "serve" || mode == "client",
          "usage: bench_directory (fill NAMES FILE | serve RELAYS FILE | client RELAYS AUTHORITIES)");
  const std::size_t relays = number_in(words[1], 16, kMostRelays * 9 / 10);
  mode == "serve" ? serve(relays, words[2]) : stay_current(relays, number_in(words[2], 1, kMostAuthorities));
}

}  // namespace
}  // namespace spindrift::sim

int main(int count, char** arguments) {
  try {
    spindrift::sim::run({arguments + 1, arguments + count});
    fmt::print("\n");
    return 0;
  } catch (const std::exception& error) {
    fmt::print(stderr, "bench_directory: {}\n", error.what());
    return 1;
  }
}
