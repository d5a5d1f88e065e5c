#pragma once

#include <memory>

#include "core/session/errand.hpp"

namespace spindrift {

struct ProxyRequest {
  std::string isolation;
  std::string host;
  std::uint16_t port = 0;
  Bytes first_bytes{};           // For the destination.
  bool is_one_exchange = false;  // Of plain HTTP, and not a tunnel.
  std::uint64_t most_later_bytes = UINT64_MAX;
};

// What a program says to the proxy before its connection is made, and the replies. It does no I/O.
class Dialogue {
 public:
  static constexpr std::size_t kMostBytes = std::size_t{32} << 10U;

  // With neither a request nor a refusal, more input is needed.
  struct Turn {
    Bytes reply{};
    std::optional<ProxyRequest> request{};
    bool refused = false;
  };

  static std::unique_ptr<Dialogue> beginning_with(std::uint8_t first_byte);
  virtual ~Dialogue() = default;

  // Not to be called after a request or a refusal.
  virtual Turn hear(ByteView bytes) = 0;
  // The reply to the request.
  [[nodiscard]] virtual Bytes conclude(ErrandAnswer::Status status) const = 0;
};

std::unique_ptr<Dialogue> socks_dialogue();
std::unique_ptr<Dialogue> http_dialogue();

std::string isolation_of(std::string_view user, std::string_view password);
// In lower case, with no brackets or final dot. Nothing if it can be neither a name nor an address.
std::optional<std::string> proxied_host(std::string_view text);

}  // namespace spindrift
