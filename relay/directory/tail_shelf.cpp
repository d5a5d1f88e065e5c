#include "relay/directory/tail_shelf.hpp"

namespace spindrift {

bool TailShelf::put(WallTime now, const PublishRequest& request, Order order) {
  if (total_ + request.tails.size() > kMostTails) return false;
  Stock& stock = stocks_[request.service];
  if (order.session == stock.replaced.session && order.position < stock.replaced.position) return true;
  total_ -= stock.tails.size();
  if (request.replace) {
    stock.tails.clear();
    stock.replaced = order;
  }
  stock.tails.insert(stock.tails.end(), request.tails.begin(), request.tails.end());
  while (stock.tails.size() > kMostPerService) stock.tails.pop_front();
  total_ += stock.tails.size();
  if (!request.tails.empty()) stock.last_batch = request.tails.size();
  // A service sends a batch several times a second if it must, and this sells one in two.
  stock.price.set_rate(std::max(4.0, static_cast<double>(stock.last_batch) / (2 * kTailsPerLookUp)));
  forget_expired(now, stock);
  return true;
}

unsigned TailShelf::price(Instant now, const VerifyKey& service) {
  const auto found = stocks_.find(service);
  return found == stocks_.end() ? 0 : found->second.price.bits(now);
}

std::vector<Bytes> TailShelf::take(WallTime now, const VerifyKey& service) {
  std::vector<Bytes> taken;
  const auto found = stocks_.find(service);
  if (found == stocks_.end()) return taken;
  forget_expired(now, found->second);
  found->second.price.charge();
  // The newest, which are the likeliest to lead along branches that still work.
  for (auto& tails = found->second.tails; taken.size() < kTailsPerLookUp && !tails.empty();
       tails.pop_back()) {
    taken.push_back(to_bytes(tails.back()));
    --total_;
  }
  return taken;
}

bool TailShelf::runs_low(const VerifyKey& service) const {
  const auto found = stocks_.find(service);
  return found == stocks_.end() || found->second.tails.size() <= found->second.last_batch * 2 / 3;
}

void TailShelf::forget_expired(Instant now, WallTime wall) {
  for (auto at = stocks_.begin(); at != stocks_.end();) {
    Stock& stock = at->second;
    forget_expired(wall, stock);
    at = stock.tails.empty() && stock.price.bits(now) == 0 ? stocks_.erase(at) : std::next(at);
  }
}

void TailShelf::forget_expired(WallTime now, Stock& stock) {
  total_ -= std::erase_if(stock.tails, [&](const PublishedTail::Encoded& tail) {
    const Duration life = PublishedTail::expiry_of(tail) - now;
    return life < 10s || life > kMostStepsAhead * kStepLength;
  });
}

}  // namespace spindrift
