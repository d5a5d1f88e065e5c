// One whole cached hop in memory, beside OpenSSL's AES-128-GCM. Prints its figures as JSON.
// Usage: bench_relay hop|loaded|threads|sockets [BACKEND]
#include <fmt/core.h>
#include <openssl/evp.h>

#include <algorithm>
#include <ctime>
#include <deque>
#include <thread>

#include "core/runtime/udp_socket.hpp"
#include "tests/bench/relay_stage.hpp"

namespace spindrift {
namespace {

constexpr int kRounds = 7;
constexpr std::size_t kCellsInRound = 204'800;
// Cells are copied this many at a time into a buffer, as a socket would, and both sides work on them there.
constexpr std::size_t kCellsInBuffer = 128;
constexpr double kLineRate = 10e9;

double nanoseconds(clockid_t clock = CLOCK_THREAD_CPUTIME_ID) {
  timespec time{};
  clock_gettime(clock, &time);
  return time.tv_sec * 1e9 + time.tv_nsec;
}

double median(std::vector<double> values) {
  std::ranges::sort(values);
  return values[values.size() / 2];
}

// Seals packets as a VPN does: the key is set once, and each packet has a new nonce.
class GcmSealer {
 public:
  GcmSealer() {
    check(EVP_EncryptInit_ex(context_.get(), EVP_aes_128_gcm(), nullptr, Block{1}.data(), nullptr));
  }

  void seal(Datagram& packet) {
    constexpr int kSize = 1400;
    int written = 0;
    check(
        EVP_EncryptInit_ex(context_.get(), nullptr, nullptr, nullptr, little_endian_block(++sealed_).data()));
    check(EVP_EncryptUpdate(context_.get(), packet.data(), &written, packet.data(), kSize));
    check(EVP_EncryptFinal_ex(context_.get(), &packet[kSize], &written));
    check(EVP_CIPHER_CTX_ctrl(context_.get(), EVP_CTRL_AEAD_GET_TAG, kBlockSize, &packet[kSize]));
  }

 private:
  static void check(int result) {
    if (result != 1) std::abort();
  }

  std::unique_ptr<EVP_CIPHER_CTX, decltype(&EVP_CIPHER_CTX_free)> context_{EVP_CIPHER_CTX_new(),
                                                                           EVP_CIPHER_CTX_free};
  std::uint64_t sealed_ = 0;
};

// Gives `work` each bufferful of the cells, and adds up what it returns.
std::size_t through_buffer(std::span<const Arrival> cells, const auto& work) {
  std::vector<Arrival> buffer(kCellsInBuffer);
  std::size_t total = 0;
  for (; !cells.empty(); cells = cells.subspan(buffer.size())) {
    std::ranges::copy(cells.first(buffer.size()), buffer.begin());
    total += work(buffer);
  }
  return total;
}

std::size_t forward_all(RelayStage& stage, std::span<const Arrival> cells) {
  return through_buffer(cells, [&](std::span<Arrival> buffer) { return stage.forward(buffer); });
}

// A relay with no cap, whose stages have every key cached.
struct Rig {
  Rig(std::size_t keys, std::size_t threads, double bits_per_second)
      : traffic{commons.onion_keys().schedule(), keys} {
    relay.commons.relays = traffic.relays();
    // A whole step at that rate goes first, as on a running relay. The cells to come complete the next two.
    const auto cells_in_step =
        static_cast<std::size_t>(bits_per_second / (8 * kDatagramSize) * seconds_of(kStepLength));
    const std::size_t to_come = threads * (keys + kRounds * kCellsInRound);
    fill_step(commons.now() + 2, cells_in_step);
    for (const Step ahead : {3, 4}) fill_step(commons.now() + ahead, cells_in_step - to_come / 2);

    while (stages.size() < threads) {
      RelayStage& stage = stages.emplace_back(relay.commons);
      for (std::size_t key = 0; key < keys; ++key) {
        traffic.make(cells[0], key);
        stage.forward(std::span{cells}.first(1));
      }
    }
  }

  void make_cells() {
    for (Arrival& cell : cells) traffic.make(cell);
  }

  void count(std::size_t fresh, std::size_t passed) {
    offered += fresh;
    false_drops += fresh - passed;
  }

  // Stands for other traffic, by entering MACs straight into the filter.
  void fill_step(Step expiry, std::size_t entries) {
    std::array<ReplayFilter::Place, kBatchCells> places{};
    for (std::size_t done = 0; done < entries; done += places.size()) {
      for (std::size_t i = 0; i < places.size(); ++i)
        commons.filter().locate(little_endian_block(done + i, expiry), expiry, places[i]);
      for (const ReplayFilter::Place& place : places) commons.filter().prefetch(place);
      count(places.size(), std::ranges::count_if(places, [&](const ReplayFilter::Place& place) {
              return commons.filter().check_and_add(place) == ReplayFilter::Verdict::kNew;
            }));
    }
  }

  // To the last stage, whichever had them first.
  void replay_cells() {
    replays += cells.size();
    replays_passed += forward_all(stages.back(), cells);
  }

  void print_counts() const {
    fmt::print(R"("backend": "{}", "keys": {}, "filter_mb": {}, "cells": {}, "false_drops": {}, )"
               R"("false_drops_per_million": {}, "replays": {}, "replays_passed": {})",
               name_of(best_backend()), traffic.keys(), commons.filter_bytes() / 1e6, offered, false_drops,
               1e6 * false_drops / offered, replays, replays_passed);
  }

  StagedRelay relay;
  PeelerCommons& commons = relay.commons.peeling;
  RelayTraffic traffic;
  std::deque<RelayStage> stages;
  PagedTable<Arrival> cells{kCellsInRound};
  std::size_t offered = 0;
  std::size_t false_drops = 0;
  std::size_t replays = 0;
  std::size_t replays_passed = 0;
};

void time_hops(std::size_t keys, double bits_per_second) {
  Rig rig{keys, 1, bits_per_second};
  GcmSealer sealer;
  std::vector<double> hops;
  std::vector<double> seals;
  std::vector<double> ratios;
  for (int round = 0; round < kRounds; ++round) {
    rig.make_cells();
    double hopping = 0;
    double sealing = 0;
    rig.count(kCellsInRound, through_buffer(rig.cells, [&](std::span<Arrival> buffer) {
                const double start = nanoseconds();
                const std::size_t passed = rig.stages[0].forward(buffer);
                const double middle = nanoseconds();
                for (Arrival& cell : buffer) sealer.seal(cell.bytes);
                sealing += nanoseconds() - middle;
                hopping += middle - start;
                return passed;
              }));
    hops.push_back(hopping / kCellsInRound);
    seals.push_back(sealing / kCellsInRound);
    ratios.push_back(hopping / sealing);
    rig.replay_cells();
  }
  fmt::print(R"({{"hop_ns": {}, "openssl_gcm_ns": {}, "hop_over_openssl_gcm": {}, "gbit_s": {}, )",
             median(hops), median(seals), median(ratios), 8 * kDatagramSize / median(hops));
  rig.print_counts();
  fmt::print("}}\n");
}

struct Elapsed {
  double wall;
  double processor;  // The mean of the threads'.
};

// This includes the copy into the buffer, since threads compete for memory there too.
Elapsed share_round(Rig& rig, std::size_t threads) {
  rig.make_cells();
  const std::size_t share = kCellsInRound / threads;
  std::atomic<std::size_t> passed = 0;
  const Elapsed start{nanoseconds(CLOCK_MONOTONIC), nanoseconds(CLOCK_PROCESS_CPUTIME_ID)};
  {
    std::vector<std::jthread> running(threads);
    for (std::size_t i = 0; i < threads; ++i) {
      running[i] = std::jthread{
          [&, i] { passed += forward_all(rig.stages[i], std::span{rig.cells}.subspan(i * share, share)); }};
    }
  }
  rig.count(kCellsInRound, passed);
  return {nanoseconds(CLOCK_MONOTONIC) - start.wall,
          (nanoseconds(CLOCK_PROCESS_CPUTIME_ID) - start.processor) / threads};
}

void time_threads() {
  Rig rig{10'000, 2, kLineRate / 5};
  std::vector<double> by_wall;
  std::vector<double> by_processor;
  for (int round = 0; round < kRounds; ++round) {
    const Elapsed one = share_round(rig, 1);
    const Elapsed two = share_round(rig, 2);
    by_wall.push_back(one.wall / two.wall);
    by_processor.push_back(one.processor / two.processor);
    rig.replay_cells();
  }
  fmt::print(R"({{"two_over_one": {}, "two_over_one_by_cpu_time": {}, )", median(by_wall),
             median(by_processor));
  rig.print_counts();
  fmt::print("}}\n");
}

// What a relay pays on top of the hop: a datagram sent and one received, when `run` in a row have one
// destination.
double socket_nanoseconds(std::size_t run) {
  constexpr int kTurns = 400;
  EventLoop loop;
  std::size_t awaited = 0;
  UdpSocket socket{loop, UdpOptions{}, [&](const Endpoint&, MutableBytes bytes, std::size_t size) {
                     awaited -= bytes.size() / size;
                     if (awaited == 0) loop.stop();
                   }};
  Timer lost{loop, [] { throw std::runtime_error{"a datagram was lost on loopback"}; }};
  lost.start(60s);
  const Datagram cell{};
  std::vector<double> times;
  for (int turn = 0; turn < kTurns; ++turn) {
    const double start = nanoseconds();
    for (; awaited < kCellsInBuffer; ++awaited)
      socket.send({IpAddress::v4(0x7f000001 + static_cast<std::uint32_t>(awaited / run)), socket.port()},
                  cell);
    socket.flush();
    loop.run();
    times.push_back((nanoseconds() - start) / kCellsInBuffer);
  }
  return median(times);
}

void time_sockets() {
  for (std::size_t run = 1; run <= 32; run *= 2)
    fmt::print(R"({}"{}": {})", run == 1 ? "{" : ", ", run, socket_nanoseconds(run));
  fmt::print("}}\n");
}

bool choose_backend(std::string_view name) {
  for (const CipherBackend backend : available_backends()) {
    if (name_of(backend) != name) continue;
    prefer_backend(backend);
    return true;
  }
  return false;
}

}  // namespace
}  // namespace spindrift

int main(int argc, char** argv) {
  using namespace spindrift;
  const std::string_view which = argc == 2 || (argc == 3 && choose_backend(argv[2])) ? argv[1] : "";
  if (which == "hop") {
    time_hops(10'000, kLineRate / 10);
  } else if (which == "loaded") {
    time_hops(100'000, kLineRate);
  } else if (which == "threads") {
    time_threads();
  } else if (which == "sockets") {
    time_sockets();
  } else {
    fmt::print(stderr,
               "usage: bench_relay hop|loaded|threads|sockets [a back end that this processor has]\n");
    return 2;
  }
}
