// The input is one line from the control socket.
#include <nlohmann/json.hpp>

#include "core/runtime/control_protocol.hpp"
#include "tests/fuzz/support.hpp"

namespace spindrift::test {

std::vector<Bytes> seeds() {
  return {to_bytes(bytes_of(R"({"version":1,"command":"status"})")),
          to_bytes(bytes_of(R"({"version":2.5e3,"command":null})")),
          to_bytes(bytes_of(
              R"({"version":1,"command":"\u00e9\n\"[","a":[[[[[[[[[[[[[{"b":[true]}]]]]]]]]]]]]]})"))};
}

void fuzz(ByteView input) {
  bool handled = false;
  const ControlReply reply =
      answer_control_request(text_of(input), false, [&](const ControlRequest& request) {
        REQUIRE(request.body->is_object() && !request.is_operator);
        handled = true;
        return ControlReply::result(*request.body);
      });
  const std::string& line = reply.line();
  REQUIRE(line.find('\n') == line.size() - 1 && nlohmann::json::accept(line));
  REQUIRE(line.starts_with(handled ? R"({"result":)" : R"({"error":)"));
}

}  // namespace spindrift::test
