#include "core/session/tail_stock.hpp"

#include <algorithm>

namespace spindrift {
namespace {

// Time for a cell to reach the tail's last relay, and for the error between clocks.
constexpr Duration kLeastLife = 5s;
constexpr Duration kFreshLife = 22s;
constexpr std::size_t kAlwaysRoomFor = 64;

template <class Queue, class Predicate>
void move_if(Queue& from, Queue& to, Predicate predicate) {
  std::copy_if(from.begin(), from.end(), std::back_inserter(to), predicate);
  std::erase_if(from, predicate);
}

}  // namespace

TailStock::TailStock(Budget& budget)
    : allowance_{budget, kAlwaysRoomFor * sizeof(Held), kMostTails * sizeof(Held)} {}

void TailStock::add(WallTime now, ByteView encoded, PacketNumber came_in) {
  for (Reader in{encoded}; in.remaining() > 0;) {
    const Held held{Tail::read(in, step_at(now)), came_in};
    if (!held.tail.lasts(now, kLeastLife)) continue;
    if (allowance_.has_room(sizeof(Held))) {
      allowance_.take(sizeof(Held));
    } else if (std::deque<Held>& worst = doubtful_.empty() ? ageing_ : doubtful_; !worst.empty()) {
      worst.pop_front();
    } else {
      return;
    }
    (came_in < trusted_from_ ? doubtful_ : fresh_).push_back(held);
  }
}

std::optional<Tail> TailStock::take(WallTime now, bool urgent) {
  for (std::deque<Held>* queue : {urgent ? &fresh_ : &ageing_, urgent ? &ageing_ : &fresh_, &doubtful_}) {
    while (!queue->empty()) {
      Tail tail = (urgent ? queue->back() : queue->front()).tail;
      urgent ? queue->pop_back() : queue->pop_front();
      allowance_.give_back(sizeof(Held));
      if (tail.lasts(now, kLeastLife)) return tail;
    }
  }
  return std::nullopt;
}

bool TailStock::distrust(PacketNumber before) {
  return std::exchange(trusted_from_, std::max(trusted_from_, before)) < before;
}

void TailStock::sweep(WallTime now) {
  const auto suspect = [&](const Held& held) { return held.came_in < trusted_from_; };
  move_if(ageing_, doubtful_, suspect);
  move_if(fresh_, doubtful_, suspect);
  move_if(fresh_, ageing_, [&](const Held& held) { return !held.tail.lasts(now, kFreshLife); });
  for (std::deque<Held>* queue : {&ageing_, &doubtful_}) {
    const auto spent = [&](const Held& held) { return !held.tail.lasts(now, kLeastLife); };
    allowance_.give_back(std::erase_if(*queue, spent) * sizeof(Held));
  }
}

std::size_t TailStock::most_wanted() const {
  constexpr std::size_t kHeadroom = 1024;
  return allowance_.has_room(kHeadroom * sizeof(Held)) ? kMostTails : std::max(kAlwaysRoomFor / 2, size());
}

}  // namespace spindrift
