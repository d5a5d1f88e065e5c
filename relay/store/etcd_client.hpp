#pragma once

#include "relay/store/etcd_config.hpp"
#include "relay/store/etcd_messages.hpp"
#include "relay/store/http_client.hpp"
#include "relay/store/problem_log.hpp"

namespace spindrift::etcd {

// Sends requests to one member of a cluster, and moves on to the next when that one fails. A request whose
// reply is lost is sent again, so it may be carried out twice.
class Client {
 public:
  static constexpr std::size_t kMostInFlight = 32;
  static constexpr std::size_t kMostReplyBytes = std::size_t{32} << 20U;
  // Nothing if no member answered in time.
  using Done = std::function<void(std::optional<Reply>)>;

  // Reads the certificates and looks up the members' names, or throws UserError.
  Client(EventLoop& loop, const EtcdConfig& config);

  // Calls `done` from the loop, by the deadline. The caller bounds the number of calls.
  void call(Request request, Instant deadline, Done done);

 private:
  struct Member {
    std::string url;
    std::string address;
    ProblemLog log{};
  };
  struct Call {
    Request request;
    Instant deadline;
    Done done;
  };

  void dispatch();
  void send(Instant now, const std::shared_ptr<Call>& call);
  void on_response(const std::shared_ptr<Call>& call, std::size_t turn, const HttpClient::Response& response);

  std::vector<Member> members_;
  std::size_t turn_ = 0;  // Counts the moves from one member to the next.
  Instant paused_until_ = kLongAgo;
  std::multimap<Instant, std::shared_ptr<Call>> waiting_;  // By deadline.
  ProblemLog log_;
  HttpClient http_;
  Timer timer_;
};

}  // namespace spindrift::etcd
