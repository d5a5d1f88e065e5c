#pragma once

#include <memory>
#include <string>

#include "relay/port/ether/site.hpp"

// All that passes between the relay and its DPDK module, which alone links to DPDK.
namespace spindrift::dpdk {

enum class Checksum : std::uint8_t {
  kSoftware,
  kGood,      // The device has checked UDP's.
  kToMakeV4,  // The device is to finish UDP's.
  kToMakeV6,
};

// A frame in one of the device's buffers. Its holder may move its start back by up to `kHeadroom` bytes.
struct Frame {
  static constexpr std::size_t kHeadroom = 64;

  void* buffer = nullptr;
  MutableBytes bytes{};
  Checksum checksum = Checksum::kSoftware;
};

// A pair of queues, for the thread that opened it. No call waits.
class DeviceQueue {
 public:
  static constexpr std::size_t kBurst = 32;

  virtual ~DeviceQueue() = default;
  // Returns how many it has filled in. The caller must transmit or release each.
  virtual std::size_t receive(std::span<Frame, kBurst> frames) = 0;
  // Of at most a full Ethernet frame. It has no buffer if none is left.
  virtual Frame allocate(std::size_t size) = 0;
  // Returns how many it has taken from the front.
  virtual std::size_t transmit(std::span<const Frame> frames) = 0;
  virtual void release(const Frame& frame) = 0;
};

class Device {
 public:
  // The most frames that a queue's user may hold, besides a burst.
  static constexpr std::size_t kMostHeld = 512;

  struct Facts {
    std::string driver;
    Mac mac{};
    std::size_t queues = 0;
    bool checks_sums = false;
    bool makes_sums = false;
  };

  virtual ~Device() = default;
  [[nodiscard]] virtual const Facts& facts() const = 0;
  virtual std::unique_ptr<DeviceQueue> open_queue(std::size_t index) = 0;
};

struct DeviceSettings {
  std::string name;  // A PCI address or a virtual device, and after a comma the driver's arguments.
  bool is_pci = false;
  std::optional<Mac> mac{};
  bool hugepages = true;
  std::size_t megabytes = 0;  // Zero means enough for the queues.
  std::vector<std::string> eal{};

  bool operator==(const DeviceSettings&) const = default;
};

// The module exports one of these, as `spindrift_dpdk_module`.
struct Module {
  const char* version;
  // Once in a process. It throws UserError.
  std::unique_ptr<Device> (*open)(const DeviceSettings& settings, std::size_t queues);
};

// Loads the module from beside the program, or from where it is installed, and opens the device. DPDK starts
// threads of its own.
std::unique_ptr<Device> open_device(const DeviceSettings& settings, std::size_t queues);

}  // namespace spindrift::dpdk
