#include "relay/store/http_client.hpp"

#include <fmt/core.h>

#include <stdexcept>

namespace spindrift {
namespace {

template <class Value>
void set(CURL* handle, CURLoption option, Value value) {
  if (const CURLcode result = curl_easy_setopt(handle, option, value); result != CURLE_OK) {
    throw std::runtime_error{
        fmt::format("libcurl refuses option {}: {}", static_cast<int>(option), curl_easy_strerror(result))};
  }
}

void lend(CURL* handle, CURLoption option, ByteView pem) {
  curl_blob blob{const_cast<std::uint8_t*>(pem.data()), pem.size(), CURL_BLOB_NOCOPY};
  set(handle, option, &blob);
}

}  // namespace

struct HttpClient::Transfer {
  std::function<void(Response)> done;
  std::size_t most_bytes = 0;
  std::string received{};
  std::array<char, CURL_ERROR_SIZE> problem{};
  List route{nullptr, curl_slist_free_all};
  std::unique_ptr<CURL, void (*)(CURL*)> handle{curl_easy_init(), curl_easy_cleanup};

  static std::size_t receive(char* data, std::size_t /*one*/, std::size_t size, void* self) {
    auto& transfer = *static_cast<Transfer*>(self);
    if (transfer.received.size() + size > transfer.most_bytes) return 0;
    transfer.received.append(data, size);
    return size;
  }

  Response finish(CURLcode result) {
    if (result != CURLE_OK) return {result, problem[0] != 0 ? problem.data() : curl_easy_strerror(result)};
    Response response{.body = std::move(received)};
    curl_easy_getinfo(handle.get(), CURLINFO_RESPONSE_CODE, &response.status);
    return response;
  }
};

HttpClient::HttpClient(EventLoop& loop, Settings settings)
    : loop_{loop}, settings_{std::move(settings)}, timer_{loop, [this] { advance(CURL_SOCKET_TIMEOUT, 0); }} {
  if (curl_global_init(CURL_GLOBAL_DEFAULT) == CURLE_OK) multi_ = curl_multi_init();
  if (multi_ == nullptr) throw std::runtime_error{"cannot start libcurl"};
  // Saves a round trip before each large body.
  settings_.headers.emplace_back("Expect:");
  for (const std::string& header : settings_.headers)
    headers_.reset(curl_slist_append(headers_.release(), header.c_str()));

  const curl_socket_callback on_socket = [](CURL*, curl_socket_t socket, int wanted, void* self, void*) {
    try {
      static_cast<HttpClient*>(self)->watch(socket, wanted);
      return 0;
    } catch (const std::exception&) {
      return -1;
    }
  };
  const curl_multi_timer_callback on_timer = [](CURLM*, long millis, void* self) {
    Timer& timer = static_cast<HttpClient*>(self)->timer_;
    millis < 0 ? timer.stop() : timer.start(std::chrono::milliseconds{millis});
    return 0;
  };
  curl_multi_setopt(multi_, CURLMOPT_SOCKETFUNCTION, on_socket);
  curl_multi_setopt(multi_, CURLMOPT_SOCKETDATA, this);
  curl_multi_setopt(multi_, CURLMOPT_TIMERFUNCTION, on_timer);
  curl_multi_setopt(multi_, CURLMOPT_TIMERDATA, this);
  curl_multi_setopt(multi_, CURLMOPT_MAXCONNECTS, static_cast<long>(settings_.most_connections));
}

HttpClient::~HttpClient() {
  for (const auto& [handle, transfer] : transfers_) curl_multi_remove_handle(multi_, handle);
  transfers_.clear();
  watches_.clear();
  curl_multi_cleanup(multi_);
  curl_global_cleanup();
}

void HttpClient::post(const Request& request, std::function<void(Response)> done) {
  auto transfer = std::make_unique<Transfer>();
  transfer->done = std::move(done);
  transfer->most_bytes = settings_.most_reply_bytes;
  CURL* handle = transfer->handle.get();
  transfer->route.reset(curl_slist_append(nullptr, fmt::format("::{}:", request.address).c_str()));
  const long millis = std::max<long>(1, request.limit / 1ms);  // Zero would be no limit.
  set(handle, CURLOPT_URL, request.url.c_str());
  set(handle, CURLOPT_CONNECT_TO, transfer->route.get());
  set(handle, CURLOPT_PROXY, "");
  set(handle, CURLOPT_NOSIGNAL, 1L);
  // A connection for each request: one that hangs is closed at the limit, and takes no other with it.
  set(handle, CURLOPT_HTTP_VERSION, long{CURL_HTTP_VERSION_1_1});
  set(handle, CURLOPT_TIMEOUT_MS, millis);
  set(handle, CURLOPT_HTTPHEADER, headers_.get());
  set(handle, CURLOPT_POSTFIELDSIZE, static_cast<long>(request.body.size()));
  set(handle, CURLOPT_POSTFIELDS, request.body.data());
  set(handle, CURLOPT_WRITEFUNCTION, Transfer::receive);
  set(handle, CURLOPT_WRITEDATA, transfer.get());
  set(handle, CURLOPT_ERRORBUFFER, transfer->problem.data());
  if (!settings_.credentials.ca().empty()) secure(handle);
  if (const CURLMcode result = curl_multi_add_handle(multi_, handle); result != CURLM_OK)
    throw std::runtime_error{fmt::format("libcurl refuses a request: {}", curl_multi_strerror(result))};
  transfers_.emplace(handle, std::move(transfer));
}

void HttpClient::secure(CURL* handle) const {
  set(handle, CURLOPT_SSLVERSION, long{CURL_SSLVERSION_TLSv1_2});
  // The system's CAs are trusted unless both are cleared.
  set(handle, CURLOPT_CAINFO, static_cast<const char*>(nullptr));
  set(handle, CURLOPT_CAPATH, static_cast<const char*>(nullptr));
  lend(handle, CURLOPT_CAINFO_BLOB, settings_.credentials.ca());
  lend(handle, CURLOPT_SSLCERT_BLOB, settings_.credentials.certificate());
  lend(handle, CURLOPT_SSLKEY_BLOB, settings_.credentials.expose_key());
}

void HttpClient::watch(curl_socket_t socket, int wanted) {
  if (wanted == CURL_POLL_REMOVE) {
    watches_.erase(socket);
    return;
  }
  const auto on_ready = [this, socket](bool readable, bool writable) {
    advance(socket, (readable ? CURL_CSELECT_IN : 0) | (writable ? CURL_CSELECT_OUT : 0));
  };
  FdWatch& watch = watches_.try_emplace(socket, loop_, socket, on_ready).first->second;
  watch.want((wanted & CURL_POLL_IN) != 0, (wanted & CURL_POLL_OUT) != 0);
}

void HttpClient::advance(curl_socket_t socket, int ready) {
  int count = 0;
  curl_multi_socket_action(multi_, socket, ready, &count);
  // libcurl does not repeat a deadline that it has already given, though the timer may fire just before it.
  if (long millis = -1; curl_multi_timeout(multi_, &millis) == CURLM_OK && millis >= 0)
    timer_.start(std::chrono::milliseconds{millis});
  while (const CURLMsg* message = curl_multi_info_read(multi_, &count)) {
    if (message->msg != CURLMSG_DONE) continue;
    const std::unique_ptr<Transfer> transfer = std::move(transfers_.extract(message->easy_handle).mapped());
    Response response = transfer->finish(message->data.result);
    curl_multi_remove_handle(multi_, transfer->handle.get());
    transfer->done(std::move(response));
  }
}

}  // namespace spindrift
