#pragma once

#include <mutex>
#include <vector>

#include "core/cell/peeler.hpp"
#include "relay/received.hpp"

namespace spindrift {

// Copies of what a worker cannot finish by itself, on their way to the main thread.
class ParcelQueue {
 public:
  static constexpr std::size_t kMostParcels = 2048;
  // Anyone can send these for free, so they must leave room for the rest.
  static constexpr std::size_t kMostFromStrangers = 512;

  struct Other {
    Endpoint from;
  };
  struct Unpeeled {
    std::size_t line;
  };
  using Label = std::variant<Other, Unpeeled, Peeler::ToRole>;
  struct Parcel {
    Label label;
    std::size_t size = 0;
    Datagram bytes{};
  };

  ParcelQueue() {
    posted_.reserve(kMostParcels);
    collected_.reserve(kMostParcels);
  }

  // For the worker. False if there is no room.
  bool post(const Label& label, ByteView bytes, bool from_stranger) {
    const std::scoped_lock lock{mutex_};
    if (posted_.size() == kMostParcels || (from_stranger && strangers_ == kMostFromStrangers)) return false;
    if (from_stranger) ++strangers_;
    copy_bytes(bytes, posted_.emplace_back(label, bytes.size()).bytes);
    return true;
  }

  // For the main thread. The worker may go on posting meanwhile.
  template <class Handler>
  void collect(const Handler& handle) {
    {
      const std::scoped_lock lock{mutex_};
      posted_.swap(collected_);
      strangers_ = 0;
    }
    for (Parcel& parcel : collected_) handle(parcel);
    collected_.clear();
  }

 private:
  std::mutex mutex_;
  std::vector<Parcel> posted_;
  std::size_t strangers_ = 0;
  std::vector<Parcel> collected_;
};

}  // namespace spindrift
