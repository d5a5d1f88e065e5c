#include "client/daemon/daemon.hpp"

#include <fmt/core.h>

#include "client/daemon/interface.hpp"
#include "client/daemon/reports.hpp"
#include "client/daemon/saved_state.hpp"
#include "core/crypto/chacha_random.hpp"
#include "core/records/names.hpp"
#include "core/runtime/clock.hpp"
#include "core/runtime/control_server.hpp"
#include "core/runtime/daemon/driver.hpp"
#include "core/runtime/daemon/key_file.hpp"
#include "core/runtime/daemon/network_file.hpp"
#include "core/runtime/daemon/status.hpp"
#include "core/runtime/files.hpp"
#include "core/runtime/log.hpp"
#include "core/runtime/network_config.hpp"
#include "core/runtime/udp_socket.hpp"
#include "dns/server.hpp"

namespace spindrift {
namespace {

class ClientDaemon {
 public:
  ClientDaemon(const ClientConfig& config, const Network& network)
      : plan_{network, local_routes(0)},
        interface_{loop_, config.interface, plan_,
                   [this](MutableBytes packet) { tunnel_.from_interface(monotonic_now(), packet); }},
        saved_{config.common.state_dir, network},
        socket_{
            loop_,
            {},
            [this](const Endpoint& from, MutableBytes run, std::size_t size) { receive(from, run, size); }},
        tunnel_{random_,
                {network, config.profile, plan_, saved_.load_relays(), saved_.load_names(random_),
                 saved_.load_snapshot()},
                socket_,
                [this](ByteView packet) { interface_.write(packet); }},
        dns_{loop_,
             {config.dns_listen, config.dns_upstream, {plan_.ipv4_range(), overlay_ipv6_range()}},
             [this](const std::string& name, std::function<void(AnonAnswer)> done) {
               resolve(name, std::move(done));
             }},
        routes_{loop_, [this] { tunnel_.on_network_change(monotonic_now()); }},
        control_{loop_, config.common.control_socket, config.common.operator_group,
                 [this](const ControlRequest& request) { return answer(request); }},
        driver_{loop_, [this](Instant now) { return poll(now); }} {
    for (const ServiceConfig& service : config.services) {
      const std::filesystem::path key_file = config.common.state_dir / "services" / (service.name + ".key");
      tunnel_.add_service(
          {load_or_create_key(key_file, random_), service.name, service.ports, interface_.has_ipv6()});
    }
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
    const Instant next = tunnel_.poll(now);
    for (const Hosting::Hosted& hosted : tunnel_.hosting().services()) {
      interface_.ensure_address(hosted.ipv6(), hosted.visitors(true));
      if (const std::optional<IpAddress> ipv4 = hosted.ipv4())
        interface_.ensure_address(*ipv4, hosted.visitors(false));
    }
    // Before the flush, so that no relay is used before it is on disk: crashing must not draw new ones.
    const Layers& layers = tunnel_.overlay().layers();
    if (std::exchange(layers_saved_, layers.draws()) != layers.draws()) save();
    socket_.flush();
    if (const NetworkView& view = tunnel_.overlay().view();
        std::exchange(view_saved_, view.relays()) != view.relays()) {
      saved_.save_snapshot(view.snapshot());
    }
    report(now);
    return next;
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
    MachineState machine{monotonic_now(), wall_now(), interface_.name(), {}};
    if (!saved_.failure().empty()) machine.warnings.push_back(saved_.failure());
    if (const std::optional<IpPrefix> route = interface_.clashing_route()) {
      machine.warnings.push_back(
          fmt::format("The route to {} overlaps the .anon range; restart spindriftd to move to a free one.",
                      route->to_string()));
    }
    return machine;
  }

  [[nodiscard]] ControlReply answer(const ControlRequest& request) const {
    if (request.command == "status")
      return status_reply(request, "client", status_report(tunnel_, machine_state()));
    if (request.command != "paths") {
      return ControlReply::error(ControlError::kUnknownCommand,
                                 "this daemon answers `status` and `paths`; it may need an upgrade");
    }
    if (request.is_operator) return ControlReply::result(paths_report(tunnel_));
    return ControlReply::error(ControlError::kPermissionDenied,
                               "only operators may see paths; use sudo, or join the operator group");
  }

  EventLoop loop_;
  ChaChaRandom random_;
  AddressPlan plan_;
  Interface interface_;
  SavedState saved_;
  UdpSocket socket_;
  Tunnel tunnel_;
  DnsServer dns_;
  RouteWatch routes_;
  ControlServer control_;
  Driver driver_;
  std::uint64_t layers_saved_ = 0;
  RelayTable::Ptr view_saved_ = tunnel_.overlay().view().relays();
  std::optional<Overlay::Progress> reported_;
  Instant next_report_ = kLongAgo;
};

}  // namespace

void run_client(const ClientConfig& config) {
  set_log_level(config.common.log_level);
  const Network network = read_network(load_yaml(config.common.network_file));
  make_private_directory(config.common.state_dir);
  const DirectoryLock lock{config.common.state_dir};
  ClientDaemon{config, network}.run();
}

}  // namespace spindrift
