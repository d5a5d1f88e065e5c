// The symmetric work of one relay hop and its parts, for each back end, beside OpenSSL's AES-128-GCM.
#include <benchmark/benchmark.h>
#include <openssl/evp.h>

#include <memory>
#include <string>

#include "core/crypto/chacha_random.hpp"
#include "core/crypto/hctr2.hpp"
#include "core/crypto/noise.hpp"

namespace spindrift {
namespace {

constexpr std::size_t kMaskedSize = 256;
constexpr std::size_t kHeaderStreamSize = 232;
constexpr std::size_t kBodySize = 1168;
constexpr std::size_t kPayloadSize = 928;
constexpr std::size_t kPeerPacketSize = 1400;

struct Workbench {
  explicit Workbench(CipherBackend chosen) : backend{chosen} {}

  MutableBytes masked() { return MutableBytes{cell}.first(kMaskedSize); }
  MutableBytes body() { return MutableBytes{cell}.last(kBodySize); }
  MutableBytes payload() { return body().first(kPayloadSize); }

  CipherBackend backend;
  ChaChaRandom random{1};
  Block key = random.array<16>();
  Block nonce = random.array<16>();
  Block mac{};
  Aes128 aes{key, backend};
  Polyval polyval{key, backend};
  Hctr2 hctr2{key, backend};
  CipherKey session_key{random.array<32>()};
  DhKeyPair dh = DhKeyPair::generate(random);
  ByteArray<kMaskedSize + kBodySize> cell = random.array<kMaskedSize + kBodySize>();
};

enum class Slot { kHead, kTail };

// Unmasks, checks the MAC, peels the header, steps the nonce, transforms the body and masks again.
void hop(Workbench& w, Slot slot) {
  w.hctr2.decrypt({}, w.masked());
  const Block nonce = to_array(w.masked().subspan<kBlockSize, kBlockSize>());
  Block hash{};
  w.polyval.update(hash, w.masked());
  if (slot == Slot::kHead) w.polyval.update(hash, w.body());
  w.mac = w.aes.encrypt(hash);
  w.aes.xctr(nonce, w.masked().last(kHeaderStreamSize));
  const Block next = w.aes.encrypt(nonce);
  if (slot == Slot::kHead) {
    w.aes.xctr(next, w.body());
  } else {
    w.hctr2.encrypt(next, w.body());
  }
  w.hctr2.encrypt({}, w.masked());
}

void add(const std::string& name, CipherBackend backend, void (*step)(Workbench&)) {
  benchmark::RegisterBenchmark(name.c_str(), [=](benchmark::State& state) {
    Workbench workbench{backend};
    while (state.KeepRunning()) {
      step(workbench);
      benchmark::DoNotOptimize(&workbench);
    }
  });
}

void add_backend(CipherBackend backend) {
  const auto add_step = [backend](const std::string& name, void (*step)(Workbench&)) {
    add(name + "/" + std::string{name_of(backend)}, backend, step);
  };
  add_step("head_hop", [](Workbench& w) { hop(w, Slot::kHead); });
  add_step("tail_hop", [](Workbench& w) { hop(w, Slot::kTail); });
  add_step("hctr2_256", [](Workbench& w) { w.hctr2.encrypt({}, w.masked()); });
  add_step("hctr2_1168", [](Workbench& w) { w.hctr2.encrypt(w.nonce, w.body()); });
  add_step("hctr2_setup", [](Workbench& w) { benchmark::DoNotOptimize(Hctr2{w.key, w.backend}); });
  add_step("hctr2_setup_and_928", [](Workbench& w) { Hctr2{w.key, w.backend}.encrypt({}, w.payload()); });
  add_step("xctr_232", [](Workbench& w) { w.aes.xctr(w.nonce, w.masked().first(kHeaderStreamSize)); });
  add_step("xctr_1168", [](Workbench& w) { w.aes.xctr(w.nonce, w.body()); });
  add_step("polyval_1424", [](Workbench& w) { w.polyval.update(w.mac, w.cell); });
}

void add_sodium() {
  const CipherBackend any = best_backend();
  add("chachapoly_seal_928", any, [](Workbench& w) { w.session_key.seal(0, {}, w.payload()); });
  add("random_8", any, [](Workbench& w) { w.random.fill(w.body().first(8)); });
  add("random_240", any, [](Workbench& w) { w.random.fill(w.body().first(240)); });
  add("x25519_generate", any, [](Workbench& w) { w.dh = DhKeyPair::generate(w.random); });
  add("x25519_agree", any,
      [](Workbench& w) { benchmark::DoNotOptimize(agree(w.dh.secret, w.dh.public_key)); });
}

// One packet as a VPN seals it: the key is already expanded, and the nonce is new.
void openssl_aes128_gcm_1400(benchmark::State& state) {
  const std::unique_ptr<EVP_CIPHER_CTX, decltype(&EVP_CIPHER_CTX_free)> owner{EVP_CIPHER_CTX_new(),
                                                                              EVP_CIPHER_CTX_free};
  EVP_CIPHER_CTX* context = owner.get();
  Workbench w{best_backend()};
  std::uint8_t* packet = w.cell.data();
  int size = 0;
  bool ok = EVP_EncryptInit_ex(context, EVP_aes_128_gcm(), nullptr, w.key.data(), nullptr) == 1;
  while (state.KeepRunning()) {
    ++w.nonce[0];
    ok = ok && EVP_EncryptInit_ex(context, nullptr, nullptr, nullptr, w.nonce.data()) == 1 &&
         EVP_EncryptUpdate(context, packet, &size, packet, kPeerPacketSize) == 1 &&
         EVP_EncryptFinal_ex(context, packet + size, &size) == 1 &&
         EVP_CIPHER_CTX_ctrl(context, EVP_CTRL_AEAD_GET_TAG, kTagSize, w.mac.data()) == 1;
  }
  if (!ok) state.SkipWithError("OpenSSL refused AES-128-GCM");
}
BENCHMARK(openssl_aes128_gcm_1400);

}  // namespace
}  // namespace spindrift

int main(int argc, char** argv) {
  for (const auto backend : spindrift::available_backends()) spindrift::add_backend(backend);
  spindrift::add_sodium();
  benchmark::Initialize(&argc, argv);
  if (benchmark::ReportUnrecognizedArguments(argc, argv)) return 1;
  benchmark::RunSpecifiedBenchmarks();
  benchmark::Shutdown();
}
