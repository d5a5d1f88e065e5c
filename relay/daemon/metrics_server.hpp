#pragma once

#include <functional>
#include <memory>
#include <string>

#include "core/base/address.hpp"
#include "core/runtime/event_loop.hpp"

namespace spindrift {

// Answers `GET /metrics` on the loop. It holds at most 8 connections, of 16 KiB each and idle for at most 10
// s.
class MetricsServer {
 public:
  MetricsServer(EventLoop& loop, const Endpoint& address, std::function<std::string()> metrics);
  ~MetricsServer();

 private:
  class Impl;
  std::unique_ptr<Impl> impl_;
};

}  // namespace spindrift
