#include "relay/daemon/daemon.hpp"

#include <fmt/core.h>

#include "core/base/user_error.hpp"
#include "core/crypto/chacha_random.hpp"
#include "core/runtime/clock.hpp"
#include "core/runtime/control_server.hpp"
#include "core/runtime/daemon/driver.hpp"
#include "core/runtime/daemon/key_file.hpp"
#include "core/runtime/daemon/network_file.hpp"
#include "core/runtime/daemon/status.hpp"
#include "core/runtime/files.hpp"
#include "core/runtime/log.hpp"
#include "core/runtime/scheduling.hpp"
#include "core/runtime/udp_socket.hpp"
#include "relay/directory/sqlite_store.hpp"
#include "relay/relay_node.hpp"

namespace spindrift {
namespace {

IdentitySeed identity_of(const RelayConfig& config, Random& random) {
  return load_or_create_key(config.common.state_dir / "identity.key", random);
}

void check_role(const RelayConfig& config, const Network& network, const PublicIdentity& own) {
  const bool named =
      std::ranges::find(network.authorities, own, &Authority::identity) != network.authorities.end();
  const std::string file = config.common.network_file.string();
  if (config.directory && !named) {
    throw UserError{fmt::format(
        "`directory` is on, but {} does not name this node; add the key that --print-key shows", file)};
  }
  if (!config.directory && named) {
    throw UserError{fmt::format("{} names this node as an authority; set `directory: true`", file)};
  }
  if (config.directory && network.authorities.size() > 1) {
    throw UserError{fmt::format("authorities cannot yet sign together; list only one in {}", file)};
  }
}

nlohmann::json status_of(const RelayNode& node) {
  const Forwarder* forwarder = node.forwarder();
  const Forwarder::Counts counts = forwarder != nullptr ? forwarder->counts() : Forwarder::Counts{};
  return {{"state", node.listed() ? "listed" : "registering"},
          {"detail", node.problem()},
          {"network", node.network().name},
          {"relay", to_string(node.id())},
          {"relays", forwarder != nullptr ? forwarder->relays().usable() : 0},
          {"directory", node.is_authority()},
          {"attachments", forwarder != nullptr ? forwarder->attachments() : 0},
          {"cells",
           {{"received", counts.received},
            {"forwarded", counts.forwarded},
            {"joined", counts.joined},
            {"handed_over", counts.handed_over},
            {"delivered", counts.delivered}}},
          {"key_cache", {{"hits", counts.cache_hits}, {"misses", counts.cache_misses}}},
          {"drops", drops_json(node.drops())}};
}

class RelayDaemon {
 public:
  RelayDaemon(const RelayConfig& config, Network network, const IdentitySeed& seed, Random& random)
      : relaying_{loop_,
                  {.port = config.addresses.front().port},
                  [this](const Endpoint& from, MutableBytes run, std::size_t size) {
                    node_.receive(monotonic_now(), from, run, size);
                  }},
        own_{loop_,
             {},
             [this](const Endpoint& from, MutableBytes run, std::size_t size) {
               for_each_datagram(
                   run, size, [&](ByteView datagram) { node_.receive_own(monotonic_now(), from, datagram); });
             }},
        store_{config.directory ? std::make_unique<SqliteStore>(config.common.state_dir / "directory.sqlite")
                                : nullptr},
        node_{random,
              seed,
              std::move(network),
              {config.addresses, config.bits_per_second},
              {relaying_, own_},
              store_.get()},
        control_{loop_, config.common.control_socket, config.common.operator_group,
                 [this](const ControlRequest& request) { return answer(request); }},
        driver_{loop_, [this](Instant now) { return poll(now); }} {}

  void run() {
    log_info(fmt::format("relay {} is starting on UDP port {}", to_string(node_.id()), relaying_.port()));
    driver_.run();
  }

 private:
  Instant poll(Instant now) {
    if (store_) node_.set_authority_time(now, wall_now());
    const Instant next = node_.poll(now);
    relaying_.flush();
    own_.flush();
    if (now >= next_report_) report(now);
    return next;
  }

  void report(Instant now) {
    next_report_ = now + 1s;
    const std::string_view state = !node_.problem().empty() ? node_.problem()
                                   : node_.listed()         ? "listed"
                                                            : "registering";
    if (std::exchange(reported_, state) != state) log_info(state);
  }

  [[nodiscard]] ControlReply answer(const ControlRequest& request) const {
    if (request.command == "status") return status_reply(request, "relay", status_of(node_));
    return ControlReply::error(ControlError::kUnknownCommand, "a relay answers only `status`");
  }

  EventLoop loop_;
  UdpSocket relaying_;
  UdpSocket own_;
  std::unique_ptr<Store> store_;
  RelayNode node_;
  ControlServer control_;
  Driver driver_;
  Instant next_report_ = kLongAgo;
  std::string_view reported_;
};

}  // namespace

std::string public_key_of(const RelayConfig& config) {
  ChaChaRandom random;
  return Identity{identity_of(config, random)}.public_part().to_string();
}

void run_relay(const RelayConfig& config) {
  set_log_level(config.common.log_level);
  Network network = read_network(load_yaml(config.common.network_file));
  make_private_directory(config.common.state_dir);
  const DirectoryLock lock{config.common.state_dir};
  ChaChaRandom random;
  const IdentitySeed seed = identity_of(config, random);
  check_role(config, network, Identity{seed}.public_part());
  prefer_batches();
  RelayDaemon{config, std::move(network), seed, random}.run();
}

}  // namespace spindrift
