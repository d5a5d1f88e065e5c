#include "core/runtime/send_queue.hpp"

#include <random>
#include <utility>

namespace spindrift {
namespace {

// To the kernel a segment size of zero means "do not split", so empty datagrams travel alone.
bool can_extend(const SendQueue::Run& run, std::size_t size) {
  return size == run.segment_size && size > 0 && run.count < SendQueue::kMaxRunDatagrams &&
         (run.count + 1) * size <= SendQueue::kMaxRunBytes;
}

}  // namespace

SendQueue::SendQueue()
    : pool_{std::make_unique_for_overwrite<Pool>()},
      next_(kCapacity),
      starts_(kCapacity),
      index_(std::size_t{1} << kIndexBits) {
  runs_.reserve(kCapacity);
  for (std::size_t slot = kCapacity; slot-- > 0;) free_.push_back(static_cast<Slot>(slot));
  std::random_device entropy;
  for (std::uint64_t& word : hash_key_) word = std::uint64_t{entropy()} << 32U | entropy();
}

// Strangers choose their own addresses, so the hash is keyed (multiply-shift).
SendQueue::IndexEntry& SendQueue::entry_for(const Endpoint& to) {
  std::array<std::uint32_t, 4> words{};
  std::memcpy(words.data(), to.address.bytes.data(), sizeof words);
  std::uint64_t hash = hash_key_.back() * to.port;
  for (std::size_t i = 0; i < words.size(); ++i) hash += hash_key_[i] * words[i];
  for (std::size_t at = hash >> (64 - kIndexBits);; ++at) {
    IndexEntry& entry = index_[at % (std::size_t{1} << kIndexBits)];
    if (entry.generation != generation_ || runs_[entry.run].to == to) return entry;
  }
}

void SendQueue::push(const Endpoint& to, ByteView datagram) {
  const MutableBytes copy = room(free_.back()).first(datagram.size());
  copy_bytes(datagram, copy);
  push_lent(to, copy);
}

void SendQueue::push_lent(const Endpoint& to, MutableBytes datagram) {
  const Slot slot = free_.back();
  free_.pop_back();
  starts_[slot] = datagram.data();
  IndexEntry& entry = entry_for(to);
  if (entry.generation == generation_ && can_extend(runs_[entry.run], datagram.size())) {
    Run& run = runs_[entry.run];
    next_[run.last] = slot;
    run.last = slot;
    ++run.count;
    return;
  }
  entry = {generation_, runs_.size()};
  runs_.push_back({to, datagram.size(), 1, slot, slot});
}

void SendQueue::copy_lent() {
  for (const Run& run : runs_) {
    Slot slot = run.first;
    for (std::size_t i = 0; i < run.count; ++i, slot = next_[slot]) {
      const std::uint8_t* start = std::exchange(starts_[slot], room(slot).data());
      if (start != starts_[slot]) copy_bytes(ByteView{start, run.segment_size}, room(slot));
    }
  }
}

void SendQueue::pop(std::size_t count) {
  auto run = runs_.begin();
  for (; count > 0 && run != runs_.end(); --count) {
    free_.push_back(run->first);
    run->first = next_[run->first];
    if (--run->count == 0) ++run;
  }
  runs_.erase(runs_.begin(), run);
  ++generation_;
}

}  // namespace spindrift
