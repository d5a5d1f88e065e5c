#pragma once

#include <string>

#include "relay/directory/store.hpp"

// The parts of etcd's v3 API that the store uses, in the JSON of its gateway.
namespace spindrift::etcd {

using LeaseId = std::uint64_t;  // Zero is no lease.

struct Request {
  std::string_view path;
  std::string body;
};

// A transaction in the making.
class Txn {
 public:
  void require_revision(ByteView key, Store::Revision revision);
  void require_value(ByteView key, ByteView value);

  void get(ByteView key);
  void get_range(ByteView from, ByteView to, std::size_t most);
  void put(ByteView key, ByteView value, LeaseId lease);
  void remove(ByteView key);
  // Runs in place of the others if a requirement is not met.
  void otherwise_get(ByteView key);

  [[nodiscard]] Request request() const;

 private:
  std::string compare_;
  std::string success_;
  std::string failure_;
};

Request grant_lease(std::chrono::seconds life);

// gRPC's status codes.
enum Code : std::uint8_t { kOk = 0, kInvalidArgument = 3, kNotFound = 5, kResourceExhausted = 8 };

struct Reply {
  std::uint64_t code = kOk;
  std::string error{};
  bool succeeded = false;                           // A transaction's requirements were met.
  std::vector<std::vector<Store::Entry>> ranges{};  // What each of its gets found.
  LeaseId lease = 0;
};

// Nothing unless the text is a reply of etcd's.
std::optional<Reply> parse_reply(std::string_view text);

}  // namespace spindrift::etcd
