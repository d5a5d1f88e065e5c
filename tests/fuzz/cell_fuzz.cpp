// The input is a list of cells. Each has a true MAC over any routing, and may then be damaged.
#include <algorithm>
#include <set>

#include "core/cell/peeler.hpp"
#include "core/crypto/chacha_random.hpp"
#include "tests/fuzz/support.hpp"

namespace spindrift::test {
namespace {

constexpr WallTime kStart{1'800'000'000s};
constexpr Peeler::Limits kLimits{.cached_keys = 8, .filter_bytes = 48 << 10};

struct Forged {
  Datagram datagram{};
  Routing routing;
};

Forged forge(Reader& in, const SlotKey& key, Step now) {
  Forged forged;
  const CellView cell{forged.datagram};
  const Block nonce{in.u8()};
  const auto routing = in.array<kRoutingSize>();
  Reader routing_in{routing};
  forged.routing = Routing::read(routing_in, now);
  HopKeys::HeaderStream hidden{};
  copy_bytes(routing, hidden);
  key.keys.xor_header_stream(nonce, hidden);
  SpanWriter{cell.header()}
      .bytes(nonce)
      .bytes(key.public_key)
      .bytes(Block{})
      .bytes(ByteView{hidden}.first(kHiddenSize));
  const ByteView body = forged.routing.section == Section::kHead ? ByteView{cell.body()} : ByteView{};
  copy_bytes(key.keys.mac(cell.header(), forged.routing.section, forged.routing.expiry, body), cell.mac());
  return forged;
}

Peeler::Outcome peel(Peeler& peeler, Datagram datagram) {
  const Datagram before = datagram;
  Peeler::Outcome outcome = peeler.peel_cached(CellView{datagram});
  if (!std::holds_alternative<Peeler::Miss>(outcome)) return outcome;
  REQUIRE(datagram == before);
  outcome = peeler.peel_uncached(CellView{datagram});
  REQUIRE(!std::holds_alternative<Peeler::Miss>(outcome));
  return outcome;
}

void check_obeyed(const Peeler::Outcome& outcome, const Routing& routing, Step now) {
  REQUIRE(routing.valid() && routing.expiry > now && routing.expiry <= now + kMostStepsAhead);
  if (routing.command == Command::kDeliver) {
    REQUIRE(std::get<Peeler::ToRole>(outcome).role == routing.target);
  } else if (routing.command == Command::kHandOver) {
    REQUIRE(std::get<Peeler::ToClient>(outcome).handle == Handle{routing.target});
  } else {
    REQUIRE(std::get<Peeler::ToRelay>(outcome).relay == RelayId{routing.target});
    REQUIRE(std::get<Peeler::ToRelay>(outcome).joined == (routing.command == Command::kJoin));
  }
}

}  // namespace

std::vector<Bytes> seeds() {
  std::vector<Bytes> all;
  for (const Section section : {Section::kHead, Section::kTail}) {
    for (const Command command : {Command::kForward, Command::kJoin, Command::kHandOver, Command::kDeliver}) {
      Bytes one(3 + kRoutingSize + 3);
      SpanWriter out{one};
      Routing{section, command, step_at(kStart) + 3, 77}.write(out.u8(0).u8(0).u8(1));
      all.push_back(Writer{}.bytes(one).bytes(one).finish());
    }
  }
  return all;
}

void fuzz(ByteView input) {
  ChaChaRandom random{1};
  WallTime now = kStart;
  Peeler peeler{now, kLimits, random};
  // Every run starts with the same onion keys.
  static const std::array kKeys{*SlotKey::generate(peeler.onion_keys().schedule().key(false), random),
                                *SlotKey::generate(peeler.onion_keys().schedule().key(true), random)};
  const OnionSchedule first = peeler.onion_keys().schedule();
  std::set<Block> obeyed;
  Reader in{input};
  for (int i = 0; i < 16 && in.remaining() > 0; ++i) {
    const int pause = in.u8();
    now += pause * pause * 100ms;
    peeler.advance(now);
    const bool bit = in.u8() % 2 == 1;
    Forged forged = forge(in, kKeys[bit ? 1 : 0], step_at(now));
    const CellView cell{forged.datagram};
    const std::size_t place = in.u16() % cell.after_prefix().size();
    const std::uint8_t damage = in.u8();
    cell.after_prefix()[place] ^= damage;
    const bool covered = place < kHeaderSize || forged.routing.section == Section::kHead;
    const bool authentic =
        (damage == 0 || !covered) && peeler.onion_keys().schedule().key(bit) == first.key(bit);

    const Peeler::Outcome outcome = peel(peeler, forged.datagram);
    REQUIRE(peeler.filter_bytes() <= kLimits.filter_bytes);
    if (const Drop* drop = std::get_if<Drop>(&outcome)) {
      REQUIRE(authentic == (*drop != Drop::kBadMac && *drop != Drop::kBadKey));
    } else {
      REQUIRE(authentic && obeyed.insert(to_array(cell.mac())).second);
      check_obeyed(outcome, forged.routing, step_at(now));
    }
  }
}

}  // namespace spindrift::test
