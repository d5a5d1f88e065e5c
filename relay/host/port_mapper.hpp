#pragma once

#include <memory>
#include <thread>

#include "core/base/address.hpp"

namespace spindrift {

enum class MappingMode : std::uint8_t { kOff, kAny, kNatPmp, kUpnp };

struct Mapping {
  std::optional<Endpoint> external{};
  std::string_view protocol{};
  std::string problem{};  // With neither this nor an address, the router has yet to answer.

  bool operator==(const Mapping&) const = default;
};

// Keeps a UDP port forwarded by the default gateway. The libraries block, so it has a thread, which starts
// when a mapping is first wanted.
class PortMapper {
 public:
  explicit PortMapper(std::uint16_t port);
  // Removes the mapping, but leaves a router that takes more than 2 s to let it expire.
  ~PortMapper();
  PortMapper(const PortMapper&) = delete;
  PortMapper& operator=(const PortMapper&) = delete;

  void want(MappingMode mode);
  [[nodiscard]] Mapping mapping() const;

 private:
  class Worker;
  std::shared_ptr<Worker> worker_;
  std::thread thread_;
};

}  // namespace spindrift
