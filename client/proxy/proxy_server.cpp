#include "client/proxy/proxy_server.hpp"

#include <fmt/core.h>

#include "client/proxy/dialogue.hpp"
#include "client/proxy/http_response.hpp"
#include "core/base/user_error.hpp"
#include "core/runtime/daemon/splice.hpp"
#include "core/runtime/sockets.hpp"

namespace spindrift {
namespace {

// A dial may need a look-up first, and then has a patience of its own.
constexpr Duration kLongestDial = 2min;
constexpr Duration kTimeToLeave = 2s;

FileDescriptor proxy_listener(const Endpoint& endpoint) {
  try {
    return listen_at(endpoint);
  } catch (const UserError& error) {
    throw UserError{fmt::format("cannot listen on {}: {}", endpoint.to_string(), error.what())};
  }
}

}  // namespace

// Replies are short and are the first bytes on the socket, so the kernel always takes them whole.
class ProxyServer::Connection : public std::enable_shared_from_this<Connection> {
 public:
  Connection(ProxyServer& server, std::uint64_t id, FileDescriptor socket)
      : server_{server}, id_{id}, socket_{std::move(socket)}, timeout_{server.loop_, [this] {
                                                                         on_timeout();
                                                                       }} {
    watch_.emplace(server.loop_, socket_.get(), [this](bool, bool) { on_readable(); });
    watch_->want(true, false);
    timeout_.start(kTimeToAsk);
  }

 private:
  enum class Stage : std::uint8_t { kHearing, kDialling, kSpliced, kLeaving };

  void on_readable() {
    ByteArray<4096> buffer;
    const Transfer read = receive(socket_, buffer);
    if (read.result == Transfer::Result::kWouldBlock) return;
    if (read.size == 0) return end();
    if (stage_ == Stage::kLeaving) return;
    if (!dialogue_) dialogue_ = Dialogue::beginning_with(buffer[0]);
    Dialogue::Turn turn = dialogue_->hear(ByteView{buffer}.first(read.size));
    transmit(socket_, turn.reply);
    if (turn.refused) return leave();
    if (turn.request) dial(*std::move(turn.request));
  }

  void dial(ProxyRequest request) {
    stage_ = Stage::kDialling;
    watch_->want(false, false);
    timeout_.start(kLongestDial);
    is_one_exchange_ = request.is_one_exchange;
    options_ = {std::move(request.first_bytes), request.most_later_bytes};
    server_.dial_(request.isolation, request.host, request.port,
                  [self = weak_from_this()](const ErrandAnswer& answer, std::unique_ptr<Conduit> conduit) {
                    if (const auto alive = self.lock()) alive->on_answer(answer.status, std::move(conduit));
                  });
  }

  void on_answer(ErrandAnswer::Status status, std::unique_ptr<Conduit> conduit) {
    if (stage_ != Stage::kDialling) return;
    transmit(socket_, std::exchange(dialogue_, nullptr)->conclude(status));
    if (!conduit) return leave();
    if (is_one_exchange_) conduit = with_one_response(std::move(conduit));
    stage_ = Stage::kSpliced;
    watch_.reset();
    timeout_.stop();
    splice_.emplace(
        server_.loop_, std::move(socket_), std::move(conduit), [this] { end(); }, std::move(options_));
  }

  void on_timeout() {
    stage_ == Stage::kDialling ? on_answer(ErrandAnswer::Status::kTimedOut, nullptr) : end();
  }

  // Closing with input unread would send a reset, which may wipe out the reply.
  void leave() {
    stage_ = Stage::kLeaving;
    end_output(socket_);
    watch_->want(true, false);
    timeout_.start(kTimeToLeave);
  }

  void end() { server_.connections_.erase(std::uint64_t{id_}); }

  ProxyServer& server_;
  std::uint64_t id_;
  Stage stage_ = Stage::kHearing;
  FileDescriptor socket_;
  std::optional<FdWatch> watch_;
  Timer timeout_;
  std::unique_ptr<Dialogue> dialogue_;
  bool is_one_exchange_ = false;
  Splice::Options options_;
  std::optional<Splice> splice_;
};

ProxyServer::ProxyServer(EventLoop& loop, const Endpoint& listen, Dial dial)
    : loop_{loop},
      dial_{std::move(dial)},
      address_{listen.address},
      acceptor_{loop, proxy_listener(listen),
                [this](FileDescriptor socket, const Endpoint&) { admit(std::move(socket)); }} {}

ProxyServer::~ProxyServer() = default;

void ProxyServer::admit(FileDescriptor socket) {
  if (connections_.size() >= kMostConnections) return reset_on_close(socket);
  const std::uint64_t id = next_id_++;
  connections_.emplace(id, std::make_shared<Connection>(*this, id, std::move(socket)));
}

}  // namespace spindrift
