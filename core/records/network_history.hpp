#pragma once

#include "core/records/document.hpp"
#include "core/records/status.hpp"

namespace spindrift {

// A new version of the network file. It counts once a majority of the version before has signed it.
struct NetworkUpdate {
  WallTime proposed{};
  Network network;

  [[nodiscard]] Document to_document() const;
  // Unverified.
  static std::optional<NetworkUpdate> read(const Document& document);
};

// A network file, and the signed updates that have followed it.
class NetworkHistory {
 public:
  static constexpr std::size_t kMostUpdates = 1000;
  static constexpr std::size_t kMostUpdateBytes = 8192;
  static constexpr std::size_t kMostBytes = 1 + kMostUpdates * (2 + kMostUpdateBytes);

  NetworkHistory(Network root) : current_{std::move(root)}, root_serial_{current_.serial} {}

  // kStale for an update that is not the next, kBadSignature without a majority, and kMalformed for one that
  // cannot be read or that changes the name or the IPv4 range.
  Status apply(ByteView document);

  // Changed in place, so a reference to it stays good; one to an authority in it does not.
  [[nodiscard]] const Network& current() const { return current_; }
  // The first few, in order.
  [[nodiscard]] std::vector<Bytes> updates_after(std::uint32_t serial) const;

  // The updates, to keep on disk.
  [[nodiscard]] Bytes encode() const;
  // Skips those that the file already includes. Returns false if the rest do not follow from it.
  [[nodiscard]] bool restore(ByteView stored);

 private:
  Network current_;
  std::uint32_t root_serial_;
  std::vector<Bytes> updates_;
};

}  // namespace spindrift
