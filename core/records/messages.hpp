#pragma once

#include <variant>

#include "core/records/service_records.hpp"
#include "core/records/status.hpp"

// What is asked of the directory, and what it answers. Each exchange has a stream of its own. Records in a
// message stay as bytes here, so that nothing is used before its own check.
namespace spindrift {

inline constexpr std::size_t kMostRequestBytes = std::size_t{32} << 10U;
// One authority may send another a vote on every relay.
inline constexpr std::size_t kMostPeerRequestBytes = std::size_t{4} << 20U;
inline constexpr std::size_t kMostReplyBytes = std::size_t{8} << 20U;
inline constexpr std::size_t kMostTailsPublished = 64;
inline constexpr std::size_t kTailsPerLookUp = 2;
inline constexpr std::size_t kMostWanted = 1024;
// In one session.
inline constexpr std::size_t kMostOpenRequests = 8;
// In a puzzle's bits.
inline constexpr unsigned kDearestDirectoryHandshake = 14;
// How long the directory may hold a request that waits for news.
inline constexpr Duration kLongestWait = 65s;

// Names one session. A request that changes something signs it, so that it cannot be repeated by others.
using SessionBinding = ByteArray<32>;
Signature prove(const SigningKey& key, const SessionBinding& binding);
bool is_proof(const Signature& proof, const VerifyKey& key, const SessionBinding& binding);

// The seed of the puzzle that pays for the tails of a session's look-up.
Digest look_up_puzzle(const SessionBinding& binding);

struct TimeRequest {
  TimeNonce nonce{};
};
struct RelaysRequest {
  WallTime since{};   // Only what has changed from then on is wanted.
  bool wait = false;  // If nothing has, hold the request.
  // If set, routine new onion keys are wanted only if published before then: the next request starts there.
  WallTime until{};
  std::uint32_t serial = 0;       // Of the asker's network file.
  std::vector<RelayId> wanted{};  // Descriptors to send, changed or not.
};
struct RegisterRequest {
  Bytes descriptor;
  std::uint32_t capacity_kbit = 0;  // Zero if the relay sets no cap.
  Signature proof{};
  std::uint32_t family = 0;
  bool leaving = false;
};
// Asks for votes on a lease, for signatures once a majority has voted, and for keeping once it has signed.
struct ClaimRequest {
  Bytes document;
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
  std::uint64_t solution = 0;
};

// Whether the lease is that of the service that was asked for.
bool answers(const Lease& lease, const LookUpRequest::Subject& subject);

// The rest pass between authorities.
// A vote on the next list, or signatures on it.
struct VoteRequest {
  Bytes document;
};
// For whom has a majority already voted on this name or this address?
struct HolderRequest {
  std::string name;
  std::uint32_t ipv4 = 0;
};
// Some of all the leases, and as the reply's document where to go on from.
struct LeasesRequest {
  Bytes from;
};
using Request = std::variant<TimeRequest, RelaysRequest, RegisterRequest, ClaimRequest, PublishRequest,
                             LookUpRequest, VoteRequest, HolderRequest, LeasesRequest>;

Bytes encode(const Request& request);
std::optional<Request> parse_request(ByteView bytes);

// One shape serves every request; each uses the fields that it needs.
struct Reply {
  Status status = Status::kOk;
  WallTime time{};
  Bytes document;                // The time, the relay list or a lease.
  std::vector<Bytes> items;      // Descriptors, published tails, votes or leases.
  std::uint8_t price = 0;        // In bits, if the puzzle's solution was worth too little.
  std::uint32_t serial = 0;      // Of the authority's network file.
  std::vector<Bytes> updates{};  // To the asker's.

  [[nodiscard]] Bytes encode() const;
  static std::optional<Reply> parse(ByteView bytes);
};

}  // namespace spindrift
