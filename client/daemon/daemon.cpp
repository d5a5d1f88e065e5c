#include "client/daemon/daemon.hpp"

#include <fmt/core.h>

#include "client/daemon/operator_commands.hpp"
#include "client/daemon/reports.hpp"
#include "client/daemon/saved_state.hpp"
#include "core/base/user_error.hpp"
#include "core/crypto/chacha_random.hpp"
#include "core/records/names.hpp"
#include "core/runtime/clock.hpp"
#include "core/runtime/control_server.hpp"
#include "core/runtime/daemon/driver.hpp"
#include "core/runtime/daemon/key_file.hpp"
#include "core/runtime/daemon/network_state.hpp"
#include "core/runtime/daemon/status.hpp"
#include "core/runtime/files.hpp"
#include "core/runtime/log.hpp"
#include "core/runtime/network_config.hpp"
#include "core/runtime/udp_socket.hpp"
#include "dns/server.hpp"

namespace spindrift {
namespace {

// Short, since someone is waiting for their desktop to shut down.
constexpr Duration kRelayGrace = 5s;
constexpr Duration kSaveRetry = 10s;

class ClientDaemon {
 public:
  ClientDaemon(const std::filesystem::path& config_file, const ClientConfig& config,
               const NetworkHistory& network)
      : common_{config.common},
        plan_{network.current(), local_routes(0)},
        interface_{loop_, config.interface, plan_,
                   [this](MutableBytes packet) { tunnel_.from_interface(monotonic_now(), packet); }},
        saved_{config.common.state_dir, network.current()},
        socket_{
            loop_,
            {},
            [this](const Endpoint& from, MutableBytes run, std::size_t size) { receive(from, run, size); }},
        relay_{loop_, random_, config.common.state_dir / "relay"},
        tunnel_{random_,
                {network, config.profile, plan_, saved_.load_relays(), saved_.load_names(random_),
                 saved_.load_snapshot(), load_or_create_key(config.common.state_dir / "client.key", random_)},
                socket_,
                [this](ByteView packet, std::uint16_t) { interface_.write(packet); }},
        services_{loop_, random_, config.common.state_dir / "services", tunnel_, interface_},
        settings_{config_file, config, tunnel_, services_, relay_},
        dns_{loop_,
             {config.dns_listen, config.dns_upstream, {plan_.ipv4_range(), overlay_ipv6_range()}},
             [this](const std::string& name, std::function<void(AnonAnswer)> done) {
               resolve(name, std::move(done));
             }},
        routes_{loop_, [this] { tunnel_.on_network_change(monotonic_now()); }},
        control_{loop_, config.common.control_socket, config.common.operator_group,
                 [this](const ControlRequest& request) { return answer(request); }},
        driver_{loop_, [this](Instant now) { return poll(now); }} {
    driver_.on_reload([this] { settings_.reload_on_signal(); });
    driver_.on_stop([this] { begin_stop(); });
  }

  void run() {
    log_info(fmt::format("{} is up, and .anon names are answered at {}", interface_.name(),
                         dns_.endpoint().to_string()));
    driver_.run();
    tunnel_.close(monotonic_now());
    socket_.flush();
    save();
  }

 private:
  void begin_stop() {
    stopping_ = true;
    // While the relay still carries this client's cells.
    tunnel_.close(monotonic_now());
    relay_.leave(monotonic_now(), kRelayGrace);
  }

  void receive(const Endpoint& from, ByteView run, std::size_t size) {
    const Instant now = monotonic_now();
    for_each_datagram(run, size, [&](ByteView datagram) { tunnel_.from_socket(now, from, datagram); });
  }

  void resolve(const std::string& name, std::function<void(AnonAnswer)> done) {
    tunnel_.resolve(
        monotonic_now(), name, [this, done = std::move(done)](Resolver::Outcome outcome, const Lease* lease) {
          using Answer = AnonAnswer::Status;
          if (lease == nullptr)
            return done({outcome == Resolver::Outcome::kNotFound ? Answer::kNoSuchName : Answer::kFailed});
          save();  // The pin is on disk before any program relies on it.
          const IpAddress ipv6 = ipv6_of(lease->claim.identity.signing);
          done({Answer::kFound, plan_.of_lease(lease->ipv4),
                interface_.has_ipv6() && lease->claim.ipv6 ? std::optional{ipv6} : std::nullopt});
        });
  }

  Instant poll(Instant now) {
    Instant next = tunnel_.poll(now);
    // Before the flush, so that no relay is used before it is on disk: crashing must not draw new ones.
    const Layers& layers = tunnel_.overlay().layers();
    if (std::exchange(layers_saved_, layers.draws()) != layers.draws()) save();
    next = std::min(next, relay_.poll(now));
    for (const Hosting::Hosted& hosted : tunnel_.hosting().services()) {
      interface_.ensure_address(hosted.ipv6(), hosted.visitors(true));
      if (const std::optional<IpAddress> ipv4 = hosted.ipv4())
        interface_.ensure_address(*ipv4, hosted.visitors(false));
    }
    socket_.flush();
    relay_.flush();
    save_updates(now);
    if (const NetworkView& view = tunnel_.overlay().view();
        std::exchange(view_saved_, view.relays()) != view.relays()) {
      saved_.save_snapshot(view.snapshot());
    }
    report(now);
    if (stopping_ && !relay_.is_running()) loop_.stop();
    return next;
  }

  void save_updates(Instant now) {
    const NetworkHistory& history = tunnel_.overlay().view().history();
    if (history.current().serial == serial_saved_ || now < next_update_save_) return;
    try {
      save_network_updates(common_, history);
      serial_saved_ = history.current().serial;
      update_failure_.clear();
      log_info(fmt::format("the network is now at update {}", serial_saved_));
    } catch (const UserError& error) {
      if (std::exchange(update_failure_, error.what()).empty()) log_error(update_failure_);
      next_update_save_ = now + kSaveRetry;
    }
  }

  void save() { saved_.save(tunnel_.overlay().layers().pinned(), tunnel_.resolver().pins()); }

  void report(Instant now) {
    if (now < next_report_) return;
    const Overlay::Progress progress = tunnel_.overlay().progress(now);
    const bool changed = std::exchange(reported_, progress) != progress;
    if (changed) log_info(describe(progress));
    next_report_ = now + (changed ? 5s : 1s);
  }

  [[nodiscard]] MachineState machine_state() const {
    MachineState machine{monotonic_now(), wall_now(), interface_.name(), settings_.warnings()};
    if (!saved_.failure().empty()) machine.warnings.push_back(saved_.failure());
    if (!update_failure_.empty()) machine.warnings.push_back(update_failure_);
    if (const std::optional<IpPrefix> route = interface_.clashing_route()) {
      machine.warnings.push_back(
          fmt::format("The route to {} overlaps the .anon range; restart spindriftd to move to a free one.",
                      route->to_string()));
    }
    return machine;
  }

  ControlReply answer(const ControlRequest& request) {
    if (request.command != "status")
      return answer_operator(request, {tunnel_, services_, settings_, relay_, saved_});
    nlohmann::json status = status_report(tunnel_, machine_state());
    if (const RelayHost* host = relay_.host()) {
      status["own_relay"] = {{"relay", to_string(host->node().id())},
                             {"state", host->state()},
                             {"detail", host->problem()},
                             {"sends_as_relay", tunnel_.overlay().layers().uplink().sends_as_relay()}};
    }
    return status_reply(request, "client", std::move(status));
  }

  CommonConfig common_;
  EventLoop loop_;
  ChaChaRandom random_;
  AddressPlan plan_;
  Interface interface_;
  SavedState saved_;
  UdpSocket socket_;
  DesktopRelay relay_;
  Tunnel tunnel_;
  Services services_;
  LiveSettings settings_;
  DnsServer dns_;
  RouteWatch routes_;
  ControlServer control_;
  Driver driver_;
  std::uint64_t layers_saved_ = 0;
  RelayTable::Ptr view_saved_ = tunnel_.overlay().view().relays();
  std::uint32_t serial_saved_ = tunnel_.overlay().network().serial;
  Instant next_update_save_ = kLongAgo;
  std::string update_failure_;
  bool stopping_ = false;
  std::optional<Overlay::Progress> reported_;
  Instant next_report_ = kLongAgo;
};

}  // namespace

void run_client(const std::filesystem::path& config_file) {
  const ClientConfig config = read_client_config(load_yaml(config_file));
  set_log_level(config.common.log_level);
  const NetworkHistory network = load_network(config.common);
  make_private_directory(config.common.state_dir);
  const DirectoryLock lock{config.common.state_dir};
  ClientDaemon{config_file, config, network}.run();
}

}  // namespace spindrift
