#include "client/tunnel/hosting.hpp"

#include <algorithm>

#include "core/records/names.hpp"

namespace spindrift {
namespace {

// A service that is made with no clients is public, so a private one starts with a key that nobody holds.
std::vector<DhPublic> first_clients(const ServiceOptions& options, Random& random) {
  if (!options.clients) return {};
  return {DhKeyPair::from_secret(DhSecret::generate(random)).public_key};
}

auto has_key(const VerifyKey& key) {
  return [key](const Hosting::Hosted& hosted) { return hosted.claim().identity.signing == key; };
}

}  // namespace

Hosting::Hosted::Hosted(Hosting& hosting, const ServiceOptions& options, std::uint32_t index)
    : hosting_{hosting},
      service_{hosting.overlay_, options.seed,
               options.name,     *this,
               options.ipv6,     first_clients(options, hosting.overlay_.context().random),
               options.packets},
      ipv6_{ipv6_of(service_.publisher().claim().identity.signing)},
      index_{index},
      // Random, so that after a restart no visitor inherits the connections of an earlier one.
      last_offset_{static_cast<std::uint32_t>(hosting.overlay_.context().random.u64())} {}

void Hosting::Hosted::change(const ServiceOptions& options) {
  if (options.clients) service_.set_clients(hosting_.gateway_.now(), *options.clients);
  redirects_ = options.redirects;
  on_connect_ = options.on_connect;
  if (std::exchange(ports_, options.ports) == options.ports) return;
  for (const auto& [visitor, number] : numbers_) hosting_.guests_.at(number).flows.set_policy(ports_);
}

std::optional<IpAddress> Hosting::Hosted::ipv4() const {
  const std::optional<std::uint32_t> leased = service_.publisher().ipv4();
  return leased ? std::optional{hosting_.plan_.of_lease(*leased)} : std::nullopt;
}

void Hosting::Hosted::on_packet(VisitorId visitor, ByteView packet) {
  if (!claim().packets) return hosting_.overlay_.context().drops.count(Drop::kFiltered);
  if (!numbers_.contains(visitor)) {
    const std::optional<std::uint32_t> fresh = free_number();
    if (!fresh) return hosting_.overlay_.context().drops.count(Drop::kOverLimit);
    numbers_.emplace(visitor, *fresh);
    hosting_.guests_.emplace(*fresh, Guest{this, visitor, FlowTable{ports_}});
  }
  const std::uint32_t number = numbers_.at(visitor);
  Gateway& gateway = hosting_.gateway_;
  gateway.from_session(packet, hosting_.guests_.at(number).flows, *service_.transport_of(visitor),
                       [this, number](bool is_ipv6, const Flow&) {
                         return Gateway::Addresses{hosting_.plan_.of_visitor(number, is_ipv6),
                                                   is_ipv6 ? ipv6_ : ipv4().value_or(IpAddress{}),
                                                   &redirects_};
                       });
}

void Hosting::Hosted::on_connect(VisitorId visitor, std::uint16_t port, std::unique_ptr<Conduit> conduit) {
  if (on_connect_ && ports_.admits(Protocol::kTcp, port))
    return on_connect_(visitor, port, std::move(conduit));
  hosting_.overlay_.context().drops.count(Drop::kFiltered);
  conduit->answer({ErrandAnswer::Status::kProhibited});
}

void Hosting::Hosted::on_left(VisitorId visitor) {
  if (const auto number = numbers_.extract(visitor)) hosting_.guests_.erase(number.mapped());
}

std::optional<std::uint32_t> Hosting::Hosted::free_number() {
  const AddressPlan& plan = hosting_.plan_;
  for (std::uint32_t tried = 0; tried < plan.block_size(); ++tried) {
    const std::uint32_t number = plan.first_visitor(index_) + ++last_offset_ % plan.block_size();
    // Some programs refuse what looks like a network or broadcast address.
    if (number % 256 != 0 && number % 256 != 255 && !hosting_.guests_.contains(number)) return number;
  }
  return std::nullopt;
}

const Hosting::Hosted& Hosting::put(const ServiceOptions& options) {
  const VerifyKey key = Identity{options.seed}.signing.public_key();
  auto hosted = std::ranges::find_if(services_, has_key(key));
  const bool same_claim = hosted != services_.end() && hosted->claim().name == options.name &&
                          hosted->claim().is_private == options.clients.has_value();
  if (!same_claim) {
    const std::uint32_t index = hosted != services_.end() ? hosted->index_ : free_index();
    remove(key);
    hosted = services_.emplace(services_.end(), *this, options, index);
  }
  hosted->change(options);
  return *hosted;
}

void Hosting::remove(const VerifyKey& key) {
  const auto hosted = std::ranges::find_if(services_, has_key(key));
  if (hosted == services_.end()) return;
  hosted->service_.close(gateway_.now());
  for (const auto& [visitor, number] : hosted->numbers_) guests_.erase(number);
  services_.erase(hosted);
}

const Hosting::Hosted* Hosting::find(const VerifyKey& key) const {
  const auto hosted = std::ranges::find_if(services_, has_key(key));
  return hosted == services_.end() ? nullptr : &*hosted;
}

std::uint32_t Hosting::free_index() const {
  std::uint32_t index = 0;
  while (std::ranges::find(services_, index, &Hosted::index_) != services_.end()) ++index;
  return index;
}

void Hosting::send(const IpPacket& packet, std::uint32_t visitor_number) {
  const auto found = guests_.find(visitor_number);
  if (found == guests_.end()) return gateway_.refuse(packet);
  Guest& guest = found->second;
  const std::optional<Segment> shown = guest.hosted->redirects_.outward(packet.segment, redirected_);
  // Only the service that the visitor came to may answer, or it would learn what else this machine hosts.
  if (!shown || (packet.source != guest.hosted->ipv6_ && packet.source != guest.hosted->ipv4())) {
    return overlay_.context().drops.count(Drop::kFiltered);
  }
  gateway_.to_session({packet.source, packet.destination, *shown, {}}, guest.flows,
                      *guest.hosted->service_.transport_of(guest.id));
}

Instant Hosting::poll(Instant now) {
  Instant next = kNever;
  for (Hosted& hosted : services_) next = std::min(next, hosted.service_.poll(now));
  return next;
}

void Hosting::close(Instant now) {
  for (Hosted& hosted : services_) hosted.service_.close(now);
}

}  // namespace spindrift
