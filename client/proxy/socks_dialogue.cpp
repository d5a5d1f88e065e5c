#include <algorithm>

#include "client/proxy/dialogue.hpp"
#include "core/base/reader.hpp"
#include "core/base/writer.hpp"

// RFC 1928, and RFC 1929 for credentials. Any credentials are accepted: they only choose the sessions.
namespace spindrift {
namespace {

constexpr std::uint8_t kSocksVersion = 5;
constexpr std::uint8_t kCredentialsVersion = 1;
constexpr std::uint8_t kSocksConnect = 1;
constexpr std::uint8_t kSocks4Rejected = 91;

enum class SocksMethod : std::uint8_t { kNone = 0, kCredentials = 2, kUnacceptable = 0xff };
enum class SocksAddress : std::uint8_t { kIpv4 = 1, kName = 3, kIpv6 = 4 };
enum class SocksReply : std::uint8_t {
  kSucceeded,
  kFailure,
  kNotAllowed,
  kNetworkUnreachable,
  kHostUnreachable,
  kRefused,
  kExpired,
  kUnknownCommand,
  kUnknownAddressType,
};

SocksReply socks_reply_for(ErrandAnswer::Status status) {
  using Status = ErrandAnswer::Status;
  switch (status) {
    case Status::kOk:
      return SocksReply::kSucceeded;
    case Status::kProhibited:
      return SocksReply::kNotAllowed;
    case Status::kNoExit:
      return SocksReply::kNetworkUnreachable;
    case Status::kNoSuchName:
    case Status::kUnreachable:
      return SocksReply::kHostUnreachable;
    case Status::kRefused:
      return SocksReply::kRefused;
    case Status::kTimedOut:
      return SocksReply::kExpired;
    case Status::kMalformed:
    case Status::kBusy:
    case Status::kCut:
      break;
  }
  return SocksReply::kFailure;
}

// The bound address is always 0.0.0.0:0.
Bytes socks_message(SocksReply reply) {
  return Writer{}.u8(kSocksVersion).u8(static_cast<std::uint8_t>(reply)).u8(0).u8(1).u32(0).u16(0).finish();
}

class SocksDialogue final : public Dialogue {
 public:
  Turn hear(ByteView bytes) override {
    append(heard_, bytes);
    Turn turn;
    // A program may send its next message without waiting for our reply.
    while (!turn.request && !turn.refused && !heard_.empty()) {
      Reader in{heard_};
      (this->*expected_)(in, turn);
      if (!in.ok()) break;
      heard_ = to_bytes(in.rest());
    }
    if (turn.request) turn.request->first_bytes = std::move(heard_);
    return turn;
  }

  [[nodiscard]] Bytes conclude(ErrandAnswer::Status status) const override {
    return socks_message(socks_reply_for(status));
  }

 private:
  static void refuse(Turn& turn, ByteView reply) {
    append(turn.reply, reply);
    turn.refused = true;
  }

  // Each of these leaves the reader failed if its message is not whole yet.

  void read_methods(Reader& in, Turn& turn) {
    if (in.u8() != kSocksVersion) return refuse(turn, Writer{}.u16(kSocks4Rejected).u48(0).view());
    const ByteView offered = in.sized(1);
    if (!in.ok()) return;
    SocksMethod chosen = SocksMethod::kUnacceptable;
    for (const SocksMethod method : {SocksMethod::kNone, SocksMethod::kCredentials}) {
      if (std::ranges::count(offered, static_cast<std::uint8_t>(method)) > 0) chosen = method;
    }
    append(turn.reply, Bytes{kSocksVersion, static_cast<std::uint8_t>(chosen)});
    turn.refused = chosen == SocksMethod::kUnacceptable;
    expected_ =
        chosen == SocksMethod::kNone ? &SocksDialogue::read_request : &SocksDialogue::read_credentials;
  }

  void read_credentials(Reader& in, Turn& turn) {
    if (in.u8() != kCredentialsVersion) return refuse(turn, Bytes{kCredentialsVersion, 1});
    const ByteView user = in.sized(1);
    const ByteView password = in.sized(1);
    if (!in.ok()) return;
    isolation_ = isolation_of(text_of(user), text_of(password));
    append(turn.reply, Bytes{kCredentialsVersion, 0});
    expected_ = &SocksDialogue::read_request;
  }

  void read_request(Reader& in, Turn& turn) {
    if (in.u8() != kSocksVersion) return refuse(turn, socks_message(SocksReply::kFailure));
    const std::uint8_t command = in.u8();
    in.take(1);  // Reserved.
    const auto type = static_cast<SocksAddress>(in.u8());
    std::optional<std::string> host;
    if (type == SocksAddress::kIpv4) {
      host = IpAddress::v4(in.u32()).to_string();
    } else if (type == SocksAddress::kIpv6) {
      host = IpAddress{in.array<16>()}.to_string();
    } else if (type == SocksAddress::kName) {
      host = proxied_host(text_of(in.sized(1)));
    } else if (in.ok()) {
      return refuse(turn, socks_message(SocksReply::kUnknownAddressType));
    }
    const std::uint16_t port = in.u16();
    if (!in.ok()) return;
    if (command != kSocksConnect) return refuse(turn, socks_message(SocksReply::kUnknownCommand));
    if (!host || port == 0) return refuse(turn, socks_message(SocksReply::kHostUnreachable));
    turn.request = ProxyRequest{isolation_, *host, port};
  }

  Bytes heard_;
  void (SocksDialogue::*expected_)(Reader&, Turn&) = &SocksDialogue::read_methods;
  std::string isolation_;
};

}  // namespace

std::unique_ptr<Dialogue> socks_dialogue() { return std::make_unique<SocksDialogue>(); }

}  // namespace spindrift
