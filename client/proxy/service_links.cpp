#include "client/proxy/service_links.hpp"

#include <algorithm>

namespace spindrift {
namespace {
constexpr Duration kTargetTimeout = 20s;
}  // namespace

void ServiceLinks::connect(const Caller& caller, std::uint16_t port, std::unique_ptr<Conduit> conduit,
                           const Endpoint& target, const std::optional<IpAddress>& source) {
  if (!make_room(caller)) return conduit->answer({ErrandAnswer::Status::kBusy});
  const std::uint64_t id = next_id_++;
  Link& link = links_[caller][id];
  ++size_;
  link.port = port;
  link.conduit = std::move(conduit);
  link.conduit->on_ready([this, caller, id, &link] {
    if (link.conduit->is_cut()) end(caller, id);
  });
  const auto done = [this, caller, id](ErrandAnswer::Status status, FileDescriptor socket) {
    on_connected(caller, id, status, std::move(socket));
  };
  link.connector.emplace(loop_, target, kTargetTimeout, done, source);
}

bool ServiceLinks::make_room(const Caller& caller) {
  const std::size_t held = links_.contains(caller) ? links_.at(caller).size() : 0;
  if (held >= limits_.each_visitor) return false;
  if (size_ < limits_.overall) return true;
  const auto greediest =
      std::ranges::max_element(links_, {}, [](const auto& each) { return each.second.size(); });
  if (greediest->second.size() <= held + 1) return false;
  end(greediest->first, greediest->second.begin()->first);
  return true;
}

void ServiceLinks::on_connected(const Caller& caller, std::uint64_t id, ErrandAnswer::Status status,
                                FileDescriptor socket) {
  Link& link = links_.at(caller).at(id);
  link.conduit->answer({status});
  if (!socket) return end(caller, id);
  link.connector.reset();
  link.splice.emplace(loop_, std::move(socket), std::move(link.conduit),
                      [this, caller, id] { end(caller, id); });
}

void ServiceLinks::end(Caller caller, std::uint64_t id) {
  const auto found = links_.find(caller);
  size_ -= found->second.erase(id);
  if (found->second.empty()) links_.erase(found);
}

void ServiceLinks::keep_only(const VerifyKey& service, const std::set<std::uint16_t>& ports) {
  for (auto& [caller, links] : links_) {
    if (caller.service != service) continue;
    size_ -= std::erase_if(links, [&](const auto& each) { return !ports.contains(each.second.port); });
  }
  std::erase_if(links_, [](const auto& each) { return each.second.empty(); });
}

}  // namespace spindrift
