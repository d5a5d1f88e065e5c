#include "relay/host/port_mapper.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <condition_variable>
#include <mutex>

#include "core/base/user_error.hpp"
#include "core/runtime/clock.hpp"
#include "relay/host/router.hpp"

namespace spindrift {
namespace {

// Renewing is also how a new address, or a router that has restarted, is noticed.
constexpr Duration kLongestRenewalGap = 1min;
constexpr Duration kShortestRenewalGap = 1s;
constexpr Duration kFirstMappingRetry = 2s;
constexpr Duration kLongestRetry = 2min;
constexpr Duration kRemovalPatience = 2s;

// One mode's mapping, from finding the router until it is removed.
class Tenancy {
 public:
  Tenancy(MappingMode mode, std::uint16_t port) : mode_{mode}, port_{port} {}
  ~Tenancy() {
    try {
      if (router_) router_->unmap();
    } catch (const UserError&) {  // NOLINT(bugprone-empty-catch): the mapping expires by itself.
    }
  }
  Tenancy(const Tenancy&) = delete;
  Tenancy& operator=(const Tenancy&) = delete;

  // Returns how long to wait before the next call.
  Duration renew() {
    std::string causes;
    if ((router_ && attempt([&] { hold(*router_); }, causes)) || search(causes)) {
      retry_ = kFirstMappingRetry;
      return std::clamp((expires_ - monotonic_now()) / 2, kShortestRenewalGap, kLongestRenewalGap);
    }
    if (monotonic_now() >= expires_) mapping_ = {};
    mapping_.problem = fmt::format(
        "{}; turn on UPnP or NAT-PMP in the router, or forward UDP port {} there and set `addresses`", causes,
        port_);
    return std::exchange(retry_, std::min(2 * retry_, kLongestRetry));
  }

  [[nodiscard]] const Mapping& mapping() const { return mapping_; }

 private:
  template <class Action>
  static bool attempt(const Action& action, std::string& causes) {
    try {
      action();
      return true;
    } catch (const UserError& error) {
      if (causes.find(error.what()) == std::string::npos)
        causes.append(causes.empty() ? "" : ", and ").append(error.what());
      return false;
    }
  }

  bool search(std::string& causes) {
    const auto through = [&](auto find) {
      const auto adopt = [&] {
        std::unique_ptr<Router> router = find(default_gateway(), port_);
        hold(*router);
        router_ = std::move(router);
      };
      return attempt(adopt, causes);
    };
    return (mode_ != MappingMode::kUpnp && through(find_natpmp_router)) ||
           (mode_ != MappingMode::kNatPmp && through(find_upnp_router));
  }

  void hold(Router& router) {
    const Router::Lease lease = router.map();
    mapping_ = {lease.external, router.protocol()};
    expires_ = monotonic_now() + lease.lifetime;
  }

  MappingMode mode_;
  std::uint16_t port_;
  std::unique_ptr<Router> router_;
  Mapping mapping_;
  Instant expires_ = kLongAgo;
  Duration retry_ = kFirstMappingRetry;
};

}  // namespace

// Shared with the thread, which may outlive the mapper.
class PortMapper::Worker {
 public:
  explicit Worker(std::uint16_t port) : port_{port} {}

  void run() {
    std::unique_lock lock{mutex_};
    while (!stopping_) {
      if (mode_ == MappingMode::kOff) {
        changed_.wait(lock);
      } else {
        keep_mapped(lock);
      }
    }
    finished_ = true;
    changed_.notify_all();
  }

  void want(MappingMode mode) {
    const std::lock_guard lock{mutex_};
    if (std::exchange(mode_, mode) == mode) return;
    mapping_ = {};
    ++changes_;
    changed_.notify_all();
  }

  // Returns false if the thread is still waiting for the router.
  bool stop() {
    want(MappingMode::kOff);
    std::unique_lock lock{mutex_};
    stopping_ = true;
    changed_.notify_all();
    return changed_.wait_for(lock, kRemovalPatience, [&] { return finished_; });
  }

  Mapping mapping() {
    const std::lock_guard lock{mutex_};
    return mapping_;
  }

 private:
  // Until the mode changes. The lock is never held while the router is asked.
  void keep_mapped(std::unique_lock<std::mutex>& lock) {
    const auto outdated = [this, changes = changes_] { return changes_ != changes; };
    std::optional<Tenancy> tenancy{std::in_place, mode_, port_};
    while (!outdated()) {
      lock.unlock();
      const Duration pause = tenancy->renew();
      lock.lock();
      if (!outdated()) mapping_ = tenancy->mapping();
      changed_.wait_for(lock, pause, outdated);
    }
    lock.unlock();
    tenancy.reset();
    lock.lock();
  }

  std::uint16_t port_;
  std::mutex mutex_;
  std::condition_variable changed_;
  MappingMode mode_ = MappingMode::kOff;
  std::uint64_t changes_ = 0;
  Mapping mapping_;
  bool stopping_ = false;
  bool finished_ = false;
};

PortMapper::PortMapper(std::uint16_t port) : worker_{std::make_shared<Worker>(port)} {}

PortMapper::~PortMapper() {
  if (!thread_.joinable()) return;
  if (worker_->stop()) {
    thread_.join();
  } else {
    thread_.detach();
  }
}

void PortMapper::want(MappingMode mode) {
  worker_->want(mode);
  if (mode != MappingMode::kOff && !thread_.joinable()) thread_ = std::thread{&Worker::run, worker_};
}

Mapping PortMapper::mapping() const { return worker_->mapping(); }

}  // namespace spindrift
