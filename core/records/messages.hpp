#pragma once

#include <variant>

#include "core/records/service_records.hpp"

// What is asked of the directory, and what it answers. Each exchange has a stream of its own. Records in a
// message stay as bytes here, so that nothing is used before its own check.
namespace spindrift {

inline constexpr std::size_t kMostRequestBytes = std::size_t{32} << 10U;
inline constexpr std::size_t kMostReplyBytes = std::size_t{8} << 20U;
inline constexpr std::size_t kMostTailsPublished = 64;
inline constexpr std::size_t kTailsPerLookUp = 2;
// How long the directory may hold a request that waits for news.
inline constexpr Duration kLongestWait = 65s;

// Names one session. A request that changes something signs it, so that it cannot be repeated by others.
using SessionBinding = ByteArray<32>;
Signature prove(const SigningKey& key, const SessionBinding& binding);
bool is_proof(const Signature& proof, const VerifyKey& key, const SessionBinding& binding);

struct TimeRequest {
  TimeNonce nonce{};
};
struct RelaysRequest {
  WallTime since{};   // Only what has changed from then on is wanted.
  bool wait = false;  // If nothing has, hold the request.
};
struct RegisterRequest {
  Bytes descriptor;
  std::uint32_t capacity_kbit = 0;  // Zero if the relay sets no cap.
  Signature proof{};
};
struct ClaimRequest {
  Bytes claim;
  std::uint64_t solution = 0;
  Signature proof{};
};
// Leaves tails with the directory, which answers when it wants more.
struct PublishRequest {
  VerifyKey service{};
  bool replace = false;  // The earlier tails are dead.
  std::vector<PublishedTail::Encoded> tails;
  Signature proof{};
};
struct LookUpRequest {
  using Subject = std::variant<std::string, VerifyKey, IpAddress>;
  Subject subject;
};
using Request =
    std::variant<TimeRequest, RelaysRequest, RegisterRequest, ClaimRequest, PublishRequest, LookUpRequest>;

Bytes encode(const Request& request);
std::optional<Request> parse_request(ByteView bytes);

enum class Status : std::uint8_t {
  kOk = 0,
  kMalformed = 1,
  kBadSignature = 2,
  kStale = 3,
  kTaken = 4,
  kNotFound = 5,
  kBadPuzzle = 6,
  kFull = 7,
  kStorageFailed = 8,
  kUnreachable = 9,
};
std::string_view describe(Status status);

// One shape serves every request; each uses the fields that it needs.
struct Reply {
  Status status = Status::kOk;
  WallTime time{};
  Bytes document;            // The time, the relay list or a lease.
  std::vector<Bytes> items;  // Descriptors, or published tails.

  [[nodiscard]] Bytes encode() const;
  static std::optional<Reply> parse(ByteView bytes);
};

}  // namespace spindrift
