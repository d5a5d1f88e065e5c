#include "core/session/errand.hpp"

#include <algorithm>

#include "core/base/reader.hpp"
#include "core/base/writer.hpp"

namespace spindrift {

bool Errand::is_host(std::string_view text) {
  const auto allowed = [](char c) {
    return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || (c >= '0' && c <= '9') || c == '-' ||
           c == '_' || c == '.' || c == ':';
  };
  return text.size() <= kLongestHost && std::ranges::all_of(text, allowed);
}

Bytes Errand::encode() const {
  Writer out;
  out.u8(static_cast<std::uint8_t>(kind));
  if (kind == Kind::kConnect) out.u16(port).sized(1, bytes_of(host));
  if (kind == Kind::kResolve) out.sized(2, query);
  return out.finish();
}

std::optional<Errand> Errand::parse(ByteView bytes) {
  Reader in{bytes};
  Errand errand{static_cast<Kind>(in.u8())};
  if (errand.kind == Kind::kConnect) {
    errand.port = in.u16();
    errand.host = text_of(in.sized(1));
    in.require(errand.port != 0 && is_host(errand.host));
  } else if (errand.kind == Kind::kResolve) {
    errand.query = to_bytes(in.sized(2));
  } else {
    in.require(errand.kind == Kind::kCheck);
  }
  // Any further bytes are left for later versions.
  if (!in.ok() || bytes.size() > kMostBytes) return std::nullopt;
  return errand;
}

Bytes ErrandAnswer::encode() const {
  const Status sent =
      reply.size() > kMostReplyBytes || status > Status::kBusy ? Status::kUnreachable : status;
  return Writer{}
      .u8(static_cast<std::uint8_t>(sent))
      .sized(2, sent == Status::kOk ? ByteView{reply} : ByteView{})
      .finish();
}

std::optional<ErrandAnswer> ErrandAnswer::parse(ByteView bytes) {
  Reader in{bytes};
  const auto status = static_cast<Status>(in.u8());
  const ByteView reply = in.sized(2);
  if (!in.ok() || reply.size() > kMostReplyBytes) return std::nullopt;
  return ErrandAnswer{status > Status::kBusy ? Status::kUnreachable : status, to_bytes(reply)};
}

}  // namespace spindrift
