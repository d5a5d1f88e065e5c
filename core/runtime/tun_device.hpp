#pragma once

#include <functional>
#include <string>

#include "core/base/bytes.hpp"
#include "core/runtime/event_loop.hpp"

namespace spindrift {

// A new interface that carries plain IP packets. It vanishes, with its addresses and routes, with this
// object. If someone else deletes it, EventLoop::run() throws a UserError.
class TunDevice {
 public:
  // The callback may change the packet and may write, but must not destroy the device.
  TunDevice(EventLoop& loop, std::string name, std::function<void(MutableBytes packet)> on_packet);

  // Never blocks: a packet that the kernel refuses is counted and dropped.
  void write(ByteView packet);
  // While false, packets wait in the interface's queue, which pushes back on their senders.
  void set_reading(bool reading);

  [[nodiscard]] const std::string& name() const { return name_; }
  [[nodiscard]] int index() const { return index_; }
  [[nodiscard]] std::uint64_t refused_writes() const { return refused_writes_; }

 private:
  void read_some();

  std::string name_;
  std::function<void(MutableBytes)> on_packet_;
  FileDescriptor device_;
  int index_;
  Bytes buffer_;
  bool reading_ = true;
  std::uint64_t refused_writes_ = 0;
  FdWatch watch_;
};

}  // namespace spindrift
