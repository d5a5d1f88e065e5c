// A client that loads a lab's directory. See jobs.hpp for what it prints.
#include <cstdio>

#include "core/base/text.hpp"
#include "core/base/user_error.hpp"
#include "core/crypto/chacha_random.hpp"
#include "core/runtime/clock.hpp"
#include "core/runtime/daemon/driver.hpp"
#include "core/runtime/daemon/network_file.hpp"
#include "core/runtime/udp_socket.hpp"
#include "tests/lab/load/jobs.hpp"

namespace spindrift::load {
namespace {

constexpr Duration kLongestRun = 2min;
constexpr const char* kUsage =
    "usage: spindrift-lab-load NETWORK_FILE (claim COUNT | check COUNT | drain NAME)";

using MakeJob = std::function<std::unique_ptr<Job>(const Site&)>;

MakeJob choose(std::string_view mode, const std::string& argument) {
  const std::optional<std::uint64_t> count = parse_number(argument, 100'000);
  if (mode == "claim" && count) return [=](const Site& site) { return claim(site, *count); };
  if (mode == "check" && count) return [=](const Site& site) { return check(site, *count); };
  if (mode == "drain") return [=](const Site& site) { return drain(site, argument); };
  throw UserError{kUsage};
}

class Client {
 public:
  Client(Network network, MakeJob make_job)
      : overlay_{context_, std::move(network), kBalancedProfile, {}, socket_},
        make_job_{std::move(make_job)} {}

  void run() {
    Driver driver{loop_, [this](Instant now) { return poll(now); }};
    Timer limit{loop_, [] { throw UserError{"gave up after two minutes; see the lab's logs"}; }};
    limit.start(kLongestRun);
    driver.run();
  }

 private:
  Instant poll(Instant now) {
    Instant next = overlay_.poll(now);
    if (!job_ && overlay_.progress(now) == Overlay::Progress::kConnected)
      job_ = make_job_({overlay_, overlay_.new_tree()});
    if (job_) next = std::min(next, job_->poll(now));
    next = std::min(next, overlay_.poll_links(now));
    socket_.flush();
    std::fflush(stdout);
    if (job_ && job_->done()) loop_.stop();
    return next;
  }

  EventLoop loop_;
  ChaChaRandom random_;
  Context context_{random_};
  UdpSocket socket_{loop_, {}, [this](const Endpoint& from, MutableBytes run, std::size_t size) {
                      for_each_datagram(
                          run, size, [&](ByteView each) { overlay_.receive(monotonic_now(), from, each); });
                    }};
  Overlay overlay_;
  MakeJob make_job_;
  std::unique_ptr<Job> job_;
};

}  // namespace
}  // namespace spindrift::load

int main(int count, char** arguments) {
  using namespace spindrift;
  return run_program("spindrift-lab-load", [&] {
    if (count != 4) throw UserError{load::kUsage};
    load::Client{read_network(load_yaml(arguments[1])), load::choose(arguments[2], arguments[3])}.run();
  });
}
