// The input scripts the network between a real client and a real guard, and adds datagrams of its own
// under the masks that anyone can compute.
#include <algorithm>
#include <deque>
#include <map>

#include "core/crypto/chacha_random.hpp"
#include "core/link/attach_server.hpp"
#include "core/link/attachment.hpp"
#include "tests/fuzz/support.hpp"

namespace spindrift::test {
namespace {

enum Action : std::uint8_t {
  kPass,
  kWait,
  kLose,
  kRepeat,
  kDamage,
  kForge,
  kGarbage,
  kCells,
  kRoam,
  kNarrow,
  kActions
};

struct Queue final : DatagramSink {
  void send(const Endpoint&, ByteView datagram) override {
    REQUIRE(datagram.size() == kDatagramSize || datagram.size() == kHalfSize);
    datagrams.push_back(to_bytes(datagram));
  }
  std::deque<Bytes> datagrams;
};

struct Guard {
  ChaChaRandom random{1};
  Identity identity{IdentitySeed::generate(random)};
  Endpoint address{IpAddress::v4(0xc0000201), 7337};
  WallTime time{1'800'000'000s};
  Descriptor::Ptr descriptor =
      Descriptor::sign(identity, {address}, OnionKeys{time, random}.schedule(), time);
};

class World {
 public:
  explicit World(const Guard& guard) : guard_{guard} {}

  void act(Reader& in) {
    const std::uint8_t code = in.u8();
    const bool upward = code < 0x80;
    std::deque<Bytes>& queue = (upward ? up_ : down_).datagrams;
    const auto action = static_cast<Action>(code % 0x80 % kActions);
    if (action == kPass) pass();
    if (action == kWait) now_ += in.u16() * 4ms;
    if (action == kLose && !queue.empty()) queue.pop_front();
    if (action == kRepeat && !last_[upward].empty()) queue.push_back(last_[upward]);
    if (action == kDamage && !queue.empty() && !queue.front().empty())
      queue.front()[in.u16() % queue.front().size()] ^= 1U;
    if (action == kForge) forge(in, upward);
    if (action == kGarbage) queue.push_back(to_bytes(in.sized(2)));
    if (action == kNarrow) narrow_ = !narrow_;
    if (action == kCells) send_cells();
    if (action == kRoam) client_address_.port = in.u8();
    server_.expire(now_);
    REQUIRE(client_.poll(now_) > now_);
    REQUIRE(server_.size() <= 1 + roams_);
    roams_ += action == kRoam ? 1 : 0;
  }

  [[nodiscard]] bool attached() const { return client_.up() && server_.size() == 1; }

 private:
  static constexpr Header kHeader{1, 2, 3};

  void pass() {
    std::erase_if(up_.datagrams, [&](const Bytes& bytes) { return narrow_ && bytes.size() > kHalfSize; });
    for (const Bytes& bytes : std::exchange(up_.datagrams, {})) reach_guard(last_[true] = bytes);
    for (const Bytes& bytes : std::exchange(down_.datagrams, {})) {
      std::optional<Datagram> cell = client_.receive(now_, guard_.address, last_[false] = bytes);
      REQUIRE(!cell || to_array(CellView{*cell}.header()) == kHeader);
    }
  }

  void reach_guard(ByteView bytes) {
    const bool split = bytes.size() != kDatagramSize;
    std::optional<Datagram> datagram =
        split ? server_.receive_half(client_address_, bytes) : to_array(bytes.first<kDatagramSize>());
    if (!datagram) return;
    const std::size_t before = down_.datagrams.size();
    const AttachServer::Greeting greeting{guard_.time, *guard_.descriptor, {&guard_.descriptor, 1}};
    if (server_.receive(now_, client_address_, split, CellView{*datagram}, greeting)) {
      REQUIRE(to_array(CellView{*datagram}.header()) == kHeader);
    }
    // No answer is larger than its request.
    REQUIRE(down_.datagrams.size() - before <= (split ? 2U : 1U));
  }

  void forge(Reader& in, bool upward) {
    const DhPublic& key = guard_.identity.noise.public_key;
    const std::uint8_t form = in.u8();
    Datagram datagram{};
    const CellView cell{datagram};
    copy_bytes(in.sized(1), cell.after_prefix());
    (upward ? hello_mask(key) : welcome_mask(key)).apply(static_cast<LinkType>(form % 8), cell);
    Queue& queue = upward ? up_ : down_;
    form < 0x80 ? queue.send({}, datagram) : Halves{key, 1}.send({}, cell, random_, queue);
  }

  void send_cells() {
    Datagram datagram{};
    copy_bytes(kHeader, CellView{datagram}.header());
    Datagram copy = datagram;
    client_.send(now_, CellView{datagram});
    server_.hand_over(client_.handle(), CellView{copy}, random_, down_);
  }

  const Guard& guard_;
  ChaChaRandom random_{2};
  Instant now_{1000s};
  DropCounts drops_;
  Queue up_;
  Queue down_;
  std::map<bool, Bytes> last_;
  Endpoint client_address_{IpAddress::v4(0xc0000202), 1};
  std::size_t roams_ = 0;
  bool narrow_ = false;
  Gate gate_;
  AttachServer server_{guard_.identity.noise, random_, down_, drops_, gate_};
  Attachment client_{guard_.identity.public_part(), {guard_.address}, now_, random_, up_, drops_};
};

bool run(ByteView script) {
  static const Guard kGuard;
  World world{kGuard};
  Reader in{script};
  for (int i = 0; i < 48 && in.remaining() > 0; ++i) world.act(in);
  return world.attached();
}

}  // namespace

std::vector<Bytes> seeds() {
  const Bytes whole{kPass, kPass, kPass, kPass, kCells, kPass};
  Bytes halves{kNarrow};
  for (int i = 0; i < 6; ++i) append(halves, Bytes{kWait, 1, 0, kPass, kPass, kPass, kCells});
  REQUIRE(run(whole) && run(halves));
  const Bytes roam{kRoam, 9, kWait, 0x40, 0, kPass, kPass, kRepeat, kPass, kCells, kPass};
  const Bytes forged{kForge, 2, 1, 0, kForge | 0x80, 0x84, 1, 0, kPass};
  return {whole, halves, Writer{}.bytes(whole).bytes(roam).finish(),
          Writer{}.bytes(forged).bytes(whole).finish()};
}

void fuzz(ByteView input) { run(input); }

}  // namespace spindrift::test
