#include "relay/host/forwarding_threads.hpp"

#include <fmt/core.h>

#include <thread>

#include "core/base/user_error.hpp"
#include "core/crypto/chacha_random.hpp"
#include "core/runtime/clock.hpp"

namespace spindrift {

// The main thread makes and destroys it. In between, it touches only `stop_` and the atomics.
class ForwardingThreads::Thread final : DatagramSink {
 public:
  Thread(Port& port, std::size_t index, Forwarder& forwarder, Wakeup& main)
      : main_{main}, worker_{forwarder.add_worker(*this, std::make_unique<ChaChaRandom>())} {
    try {
      thread_ = std::thread{[this, &port, index] { run(port, index); }};
    } catch (const std::system_error& error) {
      throw UserError{fmt::format("cannot start a thread: {}; lower `threads`, or raise the limit on tasks",
                                  error.what())};
    }
  }
  ~Thread() override { stop(); }

  void stop() {
    if (!thread_.joinable()) return;
    stop_.ring();
    thread_.join();
  }
  void rethrow_failure() const {
    if (failed_) std::rethrow_exception(failure_);
  }
  [[nodiscard]] PortTraffic traffic() const { return {sent_, received_}; }

 private:
  void send(const Endpoint& to, ByteView datagram) override { queue_->send(to, datagram); }
  [[nodiscard]] bool congested() const override { return queue_->congested(); }

  void run(Port& port, std::size_t index) {
    try {
      queue_ = port.open_queue(index, loop_, [this](std::span<const Received> datagrams) {
        worker_.receive(monotonic_now(), datagrams);
      });
      loop_.run();
    } catch (...) {
      failure_ = std::current_exception();
      failed_ = true;
      main_.ring();
    }
    queue_.reset();
  }

  void end_turn() {
    if (worker_.has_posted()) main_.ring();
    const Instant now = monotonic_now();
    const Instant next = worker_.poll(now);
    queue_->flush();
    if (worker_.has_posted()) main_.ring();
    const PortTraffic traffic = queue_->traffic();
    sent_.store(traffic.sent, std::memory_order_relaxed);
    received_.store(traffic.received, std::memory_order_relaxed);
    if (next != kNever) timer_.start(next - now);
  }

  Wakeup& main_;
  ForwardingWorker& worker_;
  EventLoop loop_;
  Wakeup stop_{loop_, [this] { loop_.stop(); }};
  Timer timer_{loop_, [] {}};
  AfterPoll after_poll_{loop_, [this] { end_turn(); }};
  std::unique_ptr<PortQueue> queue_;
  std::atomic<std::uint64_t> sent_ = 0;
  std::atomic<std::uint64_t> received_ = 0;
  std::exception_ptr failure_;
  std::atomic<bool> failed_ = false;
  std::thread thread_;
};

ForwardingThreads::ForwardingThreads(EventLoop& main_loop, Port& port, Forwarder& forwarder)
    : forwarder_{forwarder}, main_{main_loop, [this] { attend(); }} {
  for (std::size_t index = 1; index < port.queues(); ++index)
    threads_.push_back(std::make_unique<Thread>(port, index, forwarder, main_));
}

ForwardingThreads::~ForwardingThreads() = default;

void ForwardingThreads::stop() {
  for (const auto& thread : threads_) thread->stop();
}

void ForwardingThreads::attend() {
  for (const auto& thread : threads_) thread->rethrow_failure();
  forwarder_.collect_parcels(monotonic_now());
}

PortTraffic ForwardingThreads::traffic() const {
  PortTraffic sum;
  for (const auto& thread : threads_) {
    sum.sent += thread->traffic().sent;
    sum.received += thread->traffic().received;
  }
  return sum;
}

}  // namespace spindrift
