// The input is a size, then what comes in pieces of that size: from a program to the proxy, from a web server
// to it, or as an errand or an answer.
#include "client/proxy/dialogue.hpp"
#include "client/proxy/http_head.hpp"
#include "client/proxy/http_response.hpp"
#include "tests/fuzz/support.hpp"
#include "tests/unit/daemons/mock_conduit.hpp"

namespace spindrift::test {
namespace {
using namespace std::string_view_literals;

Dialogue::Turn converse(ByteView said, std::size_t piece) {
  const std::unique_ptr<Dialogue> dialogue = Dialogue::beginning_with(said[0]);
  Dialogue::Turn turn;
  for (Reader in{said}; in.remaining() > 0 && !turn.request && !turn.refused;)
    turn = dialogue->hear(in.take(std::min(piece, in.remaining())));
  return turn;
}

void as_request(ByteView said, std::size_t piece) {
  const Dialogue::Turn whole = converse(said, said.size());
  const Dialogue::Turn split = converse(said, piece);
  REQUIRE(whole.refused == split.refused && whole.request.has_value() == split.request.has_value());
  if (!whole.request || !split.request) return;
  const ProxyRequest& request = *whole.request;
  REQUIRE(request.host == split.request->host && request.isolation == split.request->isolation);
  REQUIRE(!request.host.empty() &&
          Errand::parse(Errand{.host = request.host, .port = request.port}.encode()));
  if (!request.is_one_exchange) return;
  const std::optional<HttpHead> head = HttpHead::parse_request(text_of(request.first_bytes));
  REQUIRE(head && head->values_of("proxy-authorization").empty() && head->values_of("host").size() == 1);
}

void as_response(ByteView said, std::size_t piece) {
  FarEnd far;
  const std::unique_ptr<Conduit> conduit = with_one_response(far.conduit());
  for (Reader in{said}; in.remaining() > 0;) {
    far.say(text_of(in.take(std::min(piece, in.remaining()))));
    for (Bytes bytes; !(bytes = conduit->read().bytes).empty();) {
      const std::optional<HttpHead> head = HttpHead::parse_response(text_of(bytes));
      REQUIRE(head.has_value());
      if (head->status >= 200) return REQUIRE(head->values_of("connection") == std::vector{"close"sv});
    }
  }
}

}  // namespace

std::vector<Bytes> seeds() {
  std::vector<Bytes> all{Writer{}.u8(0).bytes(Errand{.host = "x.example", .port = 80}.encode()).finish(),
                         Writer{}.u8(0).bytes(ErrandAnswer{.reply = Bytes(12)}.encode()).finish()};
  for (const std::string_view text :
       {"\1\5\2\0\2\1\1a\1b\5\1\0\3\6x.anon\0\x50hello"sv, "\2\5\1\0\5\1\0\1\12\2\0\1\0\x50"sv,
        "\0CONNECT [fd00::1]:443 HTTP/1.1\r\nProxy-Authorization: Basic YTpi\r\n\r\n"sv,
        "\3PUT http://x.anon:81/a HTTP/1.1\r\nConnection: a, b\r\nContent-Length: 2\r\n\r\nhi"sv,
        "\7HTTP/1.1 100 Go\r\n\r\nHTTP/1.0 200 OK\r\nConnection: keep-alive\r\n\r\nhi"sv}) {
    all.push_back(to_bytes(bytes_of(text)));
  }
  return all;
}

void fuzz(ByteView input) {
  Reader in{input};
  const std::size_t piece = 1 + in.u8();
  const ByteView said = in.rest();
  if (said.empty()) return;
  as_request(said, piece);
  as_response(said, piece);
  if (const auto errand = Errand::parse(said)) REQUIRE(text_of(said).starts_with(text_of(errand->encode())));
  if (const auto answer = ErrandAnswer::parse(said)) REQUIRE(answer->status <= ErrandAnswer::Status::kBusy);
}

}  // namespace spindrift::test
