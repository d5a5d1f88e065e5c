#pragma once

#include <compare>
#include <optional>
#include <string>

#include "core/base/bytes.hpp"

namespace spindrift {

enum class Protocol : std::uint8_t { kTcp, kUdp, kIcmp };

// An IPv4 or IPv6 address. IPv4 is held in its mapped form, ::ffff:a.b.c.d.
struct IpAddress {
  ByteArray<16> bytes{};

  static IpAddress v4(std::uint32_t value);
  static std::optional<IpAddress> parse(std::string_view text);

  [[nodiscard]] bool is_v4() const;
  [[nodiscard]] bool is_loopback() const;
  [[nodiscard]] std::uint32_t v4_value() const;
  // The 4 or 16 bytes that stand in a packet.
  [[nodiscard]] ByteView octets() const { return ByteView{bytes}.last(is_v4() ? 4 : 16); }
  [[nodiscard]] std::string to_string() const;
  auto operator<=>(const IpAddress&) const = default;
};

struct Endpoint {
  IpAddress address;
  std::uint16_t port = 0;

  // Reads "1.2.3.4:5" or "[::1]:5". With a default port, a bare address will do.
  static std::optional<Endpoint> parse(std::string_view text, std::uint16_t default_port = 0);

  [[nodiscard]] std::string to_string() const;
  auto operator<=>(const Endpoint&) const = default;
};

struct IpPrefix {
  IpAddress address;
  unsigned length = 0;  // In the address's own family: at most 32 for IPv4.

  static std::optional<IpPrefix> parse(std::string_view text);

  [[nodiscard]] bool contains(const IpAddress& other) const;
  [[nodiscard]] bool overlaps(const IpPrefix& other) const;
  [[nodiscard]] std::string to_string() const;
  auto operator<=>(const IpPrefix&) const = default;
};

}  // namespace spindrift
