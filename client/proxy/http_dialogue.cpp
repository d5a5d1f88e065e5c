#include <fmt/core.h>
#include <sodium.h>

#include "client/proxy/dialogue.hpp"
#include "client/proxy/http_head.hpp"
#include "client/proxy/http_response.hpp"
#include "core/base/text.hpp"

namespace spindrift {
namespace {

constexpr std::string_view kHttpScheme = "http://";
constexpr std::string_view kBadRequest = "400 Bad Request";
constexpr std::string_view kBadGateway = "502 Bad Gateway";
constexpr std::string_view kUnavailable = "503 Service Unavailable";

Dialogue::Turn http_refusal(std::string_view status, std::string_view cause) {
  return {.reply = http_failure(status, cause), .refused = true};
}

// Nothing if there are credentials that cannot be read, since to ignore them would share the main sessions.
std::optional<std::string> http_isolation(const HttpHead& head) {
  constexpr std::string_view kBasic = "basic ";
  const std::vector<std::string_view> values = head.values_of("proxy-authorization");
  if (values.empty()) return std::string{};
  if (values.size() > 1 || to_lower(values[0].substr(0, kBasic.size())) != kBasic) return std::nullopt;
  const std::string_view encoded = values[0].substr(kBasic.size());
  ByteArray<512> decoded{};
  std::size_t size = 0;
  if (sodium_base642bin(decoded.data(), decoded.size(), encoded.data(), encoded.size(), " ", &size, nullptr,
                        sodium_base64_VARIANT_ORIGINAL) != 0) {
    return std::nullopt;
  }
  const std::string_view pair = text_of(ByteView{decoded}.first(size));
  const std::string_view user = pair.substr(0, pair.find(':'));
  return isolation_of(user, pair.substr(std::min(pair.size(), user.size() + 1)));
}

std::optional<ProxyRequest> request_for(std::string_view authority, std::uint16_t default_port) {
  const std::size_t colon = authority.ends_with(']') ? std::string_view::npos : authority.rfind(':');
  const std::string_view name = authority.substr(0, colon);
  const std::optional<std::string> host = proxied_host(name);
  const std::uint64_t port = colon == std::string_view::npos
                                 ? default_port
                                 : parse_number(authority.substr(colon + 1), 0xffff).value_or(0);
  const bool lacks_brackets = name.find(':') != std::string_view::npos && !name.starts_with('[');
  if (!host || port == 0 || lacks_brackets) return std::nullopt;
  return ProxyRequest{{}, *host, static_cast<std::uint16_t>(port)};
}

Dialogue::Turn read_connect(const HttpHead& head, ByteView after) {
  std::optional<ProxyRequest> request = request_for(head.target, 0);
  if (!request) return http_refusal(kBadRequest, "CONNECT needs a host and a port, as in example.anon:443.");
  request->first_bytes = to_bytes(after);
  return {.request = std::move(request)};
}

// Nothing past the first request is passed on: it may be meant for another host, and holds the credentials.
Dialogue::Turn read_plain_request(const HttpHead& head, ByteView after) {
  if (to_lower(head.target.substr(0, kHttpScheme.size())) != kHttpScheme)
    return http_refusal(kBadRequest, "This is a proxy; ask it for a whole http:// address, or use CONNECT.");
  const std::string_view rest = head.target.substr(kHttpScheme.size());
  const std::string_view authority = rest.substr(0, rest.find_first_of("/?"));
  const std::string_view path = rest.substr(authority.size());
  std::optional<ProxyRequest> request = request_for(authority, 80);
  if (!request) return http_refusal(kBadRequest, "The address has no valid host and port.");
  if (!head.values_of("transfer-encoding").empty())
    return http_refusal("411 Length Required", "Give the body a Content-Length, or use CONNECT or SOCKS5.");
  const std::vector<std::string_view> lengths = head.values_of("content-length");
  const std::optional<std::uint64_t> length = parse_number(lengths.empty() ? "0" : lengths[0], INT64_MAX);
  if (!length || lengths.size() > 1)
    return http_refusal(kBadRequest, "The Content-Length is not one number.");

  request->first_bytes = to_bytes(bytes_of(fmt::format(
      "{} {}{} {}\r\nHost: {}\r\n{}Connection: close\r\n\r\n", head.method, path.starts_with('/') ? "" : "/",
      path, head.version, authority, head.end_to_end_fields())));
  const ByteView body = after.first(std::min<std::uint64_t>(after.size(), *length));
  append(request->first_bytes, body);
  request->is_one_exchange = true;
  request->most_later_bytes = *length - body.size();
  return {.request = std::move(request)};
}

class HttpDialogue final : public Dialogue {
 public:
  Turn hear(ByteView bytes) override {
    const std::size_t searched = heard_.size();
    append(heard_, bytes);
    // TLS, for one, would wait for an answer and never end a line.
    if (!heard_.empty() && (heard_[0] <= ' ' || heard_[0] >= 0x7f)) return not_understood();
    const std::optional<std::size_t> end = HttpHead::end_in(text_of(heard_), searched);
    if (end.value_or(heard_.size()) > kMostBytes)
      return http_refusal("431 Request Header Fields Too Large", "The request's head is over 32 KiB.");
    if (!end) return {};
    const Bytes heard = std::move(heard_);
    const std::optional<HttpHead> head = HttpHead::parse_request(text_of(heard).substr(0, *end));
    if (!head) return not_understood();
    std::optional<std::string> isolation = http_isolation(*head);
    if (!isolation)
      return http_refusal("407 Proxy Authentication Required", "Give Basic credentials, or none.");
    tunnels_ = head->method == "CONNECT";
    const ByteView after = ByteView{heard}.subspan(*end);
    Turn turn = tunnels_ ? read_connect(*head, after) : read_plain_request(*head, after);
    if (turn.request) turn.request->isolation = *std::move(isolation);
    return turn;
  }

  [[nodiscard]] Bytes conclude(ErrandAnswer::Status status) const override {
    using Status = ErrandAnswer::Status;
    switch (status) {
      case Status::kOk:
        return to_bytes(bytes_of(tunnels_ ? "HTTP/1.1 200 Connection established\r\n\r\n" : ""));
      case Status::kProhibited:
        return http_failure("403 Forbidden",
                            "The service or the exit does not allow this destination or port.");
      case Status::kNoSuchName:
        return http_failure(kBadGateway, "There is no such name.");
      case Status::kUnreachable:
        return http_failure(kBadGateway, "The destination cannot be reached.");
      case Status::kRefused:
        return http_failure(kBadGateway, "Nothing listens on this port of the destination.");
      case Status::kTimedOut:
        return http_failure("504 Gateway Timeout", "The destination did not answer in time.");
      case Status::kBusy:
        return http_failure(kUnavailable, "Too many connections are open; try again.");
      case Status::kNoExit:
        return http_failure(kUnavailable,
                            "Only .anon can be reached without an exit; see `spindrift status`.");
      case Status::kMalformed:
        return http_failure(kBadGateway, "The service or the exit did not understand the request.");
      case Status::kCut:
        break;
    }
    return http_failure(kBadGateway, "The session ended; try again.");
  }

 private:
  static Turn not_understood() { return http_refusal(kBadRequest, "This port takes SOCKS5 and HTTP/1."); }

  Bytes heard_;
  bool tunnels_ = false;
};

}  // namespace

std::unique_ptr<Dialogue> http_dialogue() { return std::make_unique<HttpDialogue>(); }

}  // namespace spindrift
