#pragma once

#include <curl/curl.h>

#include <map>
#include <string>
#include <vector>

#include "core/runtime/event_loop.hpp"
#include "relay/store/tls_credentials.hpp"

namespace spindrift {

// POSTs on an event loop, through libcurl, which keeps connections open between them. It follows no redirect,
// uses no proxy, and trusts only the given CA.
class HttpClient {
 public:
  struct Settings {
    TlsCredentials credentials;
    std::vector<std::string> headers;
    std::size_t most_connections;
    std::size_t most_reply_bytes;
  };
  struct Request {
    std::string url;
    std::string address;    // Of the URL's host, in digits, so that libcurl starts no thread to look it up.
    std::string_view body;  // Must last until the end.
    Duration limit;
  };
  struct Response {
    CURLcode result = CURLE_OK;
    std::string problem{};  // In words, unless the result is CURLE_OK.
    long status = 0;
    std::string body{};
  };

  HttpClient(EventLoop& loop, Settings settings);
  ~HttpClient();
  HttpClient(const HttpClient&) = delete;
  HttpClient& operator=(const HttpClient&) = delete;

  // Calls `done` from the loop, never at once.
  void post(const Request& request, std::function<void(Response)> done);
  [[nodiscard]] std::size_t in_flight() const { return transfers_.size(); }

 private:
  struct Transfer;
  using List = std::unique_ptr<curl_slist, void (*)(curl_slist*)>;

  void secure(CURL* handle) const;
  void watch(curl_socket_t socket, int wanted);
  void advance(curl_socket_t socket, int ready);

  EventLoop& loop_;
  Settings settings_;
  List headers_{nullptr, curl_slist_free_all};
  Timer timer_;
  std::map<curl_socket_t, FdWatch> watches_;
  std::map<CURL*, std::unique_ptr<Transfer>> transfers_;
  CURLM* multi_ = nullptr;
};

}  // namespace spindrift
