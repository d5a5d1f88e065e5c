#include "tests/lab/load/jobs.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "core/base/text.hpp"
#include "core/node/claimer.hpp"

namespace spindrift::load {
namespace {

std::string name_of(std::size_t number) { return fmt::format("load{}.anon", number); }
std::string owner_of(const Claim& claim) { return to_base32(claim.identity.signing); }
std::string address_of(const Lease& lease) { return IpAddress::v4(lease.ipv4).to_string(); }

class Claims final : public Job {
 public:
  Claims(const Site& site, std::size_t count) : site_{site}, count_{count} {}

  Instant poll(Instant now) override {
    for (; begun_ < count_ && open_.size() < kAtOnce; ++begun_) {
      open_.emplace_back(site_, name_of(begun_));
      if (begun_ % 10 == 0) open_.emplace_back(site_, name_of(begun_));
    }
    Instant next = kNever;
    for (Claimant& each : open_) next = std::min(next, each.claimer.poll(now));
    return open_.remove_if(report) > 0 ? now : next;
  }
  [[nodiscard]] bool done() const override { return begun_ == count_ && open_.empty(); }

 private:
  static constexpr std::size_t kAtOnce = 48;

  struct Claimant {
    Claimant(const Site& site, const std::string& name)
        : identity{IdentitySeed::generate(site.overlay.context().random)},
          claimer{site.overlay, identity, Claim::sign(identity, name), site.tree} {}
    Identity identity;
    Claimer claimer;
  };

  static bool report(const Claimant& claimant) {
    const Claim& claim = claimant.claimer.claim();
    const std::optional<Lease>& lease = claimant.claimer.lease();
    const bool refused = !lease && claimant.claimer.refusal() == Status::kTaken;
    if (lease) fmt::print("granted {} {} {}\n", claim.name, owner_of(claim), address_of(*lease));
    if (refused) fmt::print("refused {} {}\n", claim.name, owner_of(claim));
    return lease || refused;
  }

  Site site_;
  std::size_t count_;
  std::size_t begun_ = 0;
  std::list<Claimant> open_;
};

class Check final : public Job {
 public:
  Check(const Site& site, std::size_t count) : overlay_{site.overlay}, count_{count} {
    const std::vector<Authority>& machines = overlay_.network().authorities;
    for (std::size_t i = 0; i < kSessionsPerMachine * machines.size(); ++i)
      sessions_.push_back(overlay_.open_directory(site.tree, machines[i % machines.size()]));
  }

  Instant poll(Instant now) override {
    while (begun_ < count_ && begun_ - finished_ < 4 * sessions_.size()) look_up(now, begun_++);
    const std::size_t before = replies_;
    Instant next = kNever;
    for (const auto& session : sessions_) {
      next = std::min(next, session->poll(now));
      if (session->failed()) throw std::runtime_error{"a machine of the directory does not answer"};
    }
    return replies_ != before ? now : next;
  }
  [[nodiscard]] bool done() const override { return finished_ == count_; }

 private:
  static constexpr std::size_t kSessionsPerMachine = 8;
  using OnLease = std::function<void(Instant, const std::optional<Lease>&)>;

  void ask(Instant now, std::size_t turn, LookUpRequest::Subject subject, OnLease on_lease) {
    sessions_[turn % sessions_.size()]->ask(
        now, LookUpRequest{std::move(subject)}, [this, on_lease](Instant at, const Reply& reply) {
          if (reply.status != Status::kOk && reply.status != Status::kNotFound)
            throw std::runtime_error{std::string{describe(reply.status)}};
          ++replies_;
          on_lease(at, Lease::verify(reply.document, overlay_.network(), overlay_.context().clock.at(at)));
        });
  }

  void look_up(Instant now, std::size_t number) {
    ask(now, number, name_of(number), [this, number](Instant at, const std::optional<Lease>& lease) {
      if (!lease) return finish(number, "- - -");
      const std::string found = owner_of(lease->claim) + " " + address_of(*lease);
      ask(at, number + 1, IpAddress::v4(lease->ipv4), [this, number, found](Instant, const auto& holder) {
        finish(number, found + " " + (holder ? owner_of(holder->claim) : "-"));
      });
    });
  }

  void finish(std::size_t number, const std::string& findings) {
    fmt::print("{} {}\n", name_of(number), findings);
    ++finished_;
  }

  Overlay& overlay_;
  std::size_t count_;
  std::size_t begun_ = 0;
  std::size_t finished_ = 0;
  std::size_t replies_ = 0;
  std::vector<std::unique_ptr<DirectorySession>> sessions_;
};

class Drain final : public Job {
 public:
  Drain(const Site& site, std::string name) : site_{site}, name_{std::move(name)} {}

  Instant poll(Instant now) override {
    const std::vector<Authority>& machines = site_.overlay.network().authorities;
    while (buyers_.size() < kAtOnce) {
      const Authority& machine = stocked_ ? *stocked_ : machines[opened_++ % machines.size()];
      ask(now, buyers_.emplace_back(Buyer{site_.overlay.open_directory(site_.tree, machine)}), 0);
    }
    // One puzzle at a time, which buys the most for the work.
    const auto paying = std::ranges::find_if(buyers_, has_puzzle);
    if (const auto solution = paying != buyers_.end() ? paying->puzzle->work() : std::nullopt) {
      paying->puzzle.reset();
      ask(now, *paying, *solution);
    }
    Instant next = kNever;
    for (Buyer& buyer : buyers_) {
      next = std::min(next, buyer.session->poll(now));
      if (buyer.served) buyer.session->close(now);
    }
    const auto over = [](const Buyer& buyer) { return buyer.served || buyer.session->failed(); };
    return buyers_.remove_if(over) > 0 || std::ranges::any_of(buyers_, has_puzzle) ? now : next;
  }
  [[nodiscard]] bool done() const override { return false; }

 private:
  static constexpr std::size_t kAtOnce = 32;

  struct Buyer {
    std::unique_ptr<DirectorySession> session;
    std::optional<Puzzle> puzzle{};
    unsigned price = 0;
    bool served = false;
  };

  static bool has_puzzle(const Buyer& buyer) { return buyer.puzzle.has_value(); }

  void ask(Instant now, Buyer& buyer, std::uint64_t solution) {
    buyer.session->ask(now, LookUpRequest{name_, solution}, [this, &buyer](Instant, const Reply& reply) {
      if (reply.price > 0) {
        buyer.price = reply.price;
        buyer.puzzle.emplace(look_up_puzzle(buyer.session->binding()), buyer.price);
        return;
      }
      if (!reply.items.empty()) stocked_ = buyer.session->authority();
      buyer.served = true;
      fmt::print("{} {}\n", reply.items.size(), buyer.price);
    });
  }

  Site site_;
  std::string name_;
  std::size_t opened_ = 0;
  std::optional<Authority> stocked_;  // The machine that has the tails, once that is known.
  std::list<Buyer> buyers_;
};

}  // namespace

std::unique_ptr<Job> claim(const Site& site, std::size_t count) {
  return std::make_unique<Claims>(site, count);
}

std::unique_ptr<Job> check(const Site& site, std::size_t count) {
  return std::make_unique<Check>(site, count);
}

std::unique_ptr<Job> drain(const Site& site, std::string name) {
  return std::make_unique<Drain>(site, std::move(name));
}

}  // namespace spindrift::load
