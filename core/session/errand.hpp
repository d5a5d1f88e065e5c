#pragma once

#include "core/base/address.hpp"

// What the opener of a stream asks of a service or an exit, and the answer. Each is the first thing on its
// half of the stream, as a `vec2`.
namespace spindrift {

struct Errand {
  static constexpr std::size_t kMostBytes = 4096;
  static constexpr std::size_t kLongestHost = 253;

  enum class Kind : std::uint8_t {
    kConnect = 1,  // A TCP connection, whose bytes follow.
    kResolve = 2,  // One DNS query, for an exit's resolver.
    kCheck = 3,    // Whether an exit is able to forward.
  };

  Kind kind = Kind::kConnect;
  std::string host{};  // A name, or an address as text. Empty at a service.
  std::uint16_t port = 0;
  Bytes query{};

  [[nodiscard]] Bytes encode() const;
  static std::optional<Errand> parse(ByteView bytes);
  // A host has only letters, digits and `-_.:`.
  static bool is_host(std::string_view text);
};

struct ErrandAnswer {
  static constexpr std::size_t kMostReplyBytes = 65000;

  enum class Status : std::uint8_t {
    kOk,
    kMalformed,  // Or of a kind that the peer does not serve.
    kProhibited,
    kNoSuchName,
    kUnreachable,
    kRefused,  // By the destination itself.
    kTimedOut,
    kBusy,
    // These never cross the network.
    kNoExit,
    kCut,  // The session ended, or the peer broke the stream off.
  };

  Status status = Status::kOk;
  Bytes reply{};  // The DNS reply.

  [[nodiscard]] Bytes encode() const;
  // An unknown status reads as kUnreachable.
  static std::optional<ErrandAnswer> parse(ByteView bytes);
};

}  // namespace spindrift
