#include <openssl/evp.h>

#include <cstdlib>
#include <memory>

#include "core/crypto/noise.hpp"

namespace spindrift {
namespace {

// Lends a key to this thread's OpenSSL context, for one message. On a packet OpenSSL is quicker than
// libsodium.
class ChaChaPoly {
 public:
  enum Direction { kOpen = 0, kSeal = 1 };

  ChaChaPoly(const CipherKey& key, std::uint64_t counter, Direction direction) {
    ByteArray<12> nonce{};
    for (std::size_t i = 0; i < 8; ++i) nonce[4 + i] = static_cast<std::uint8_t>(counter >> (8 * i));
    check(EVP_CipherInit_ex(context_, nullptr, nullptr, key.expose().data(), nonce.data(), direction));
  }
  ChaChaPoly(const ChaChaPoly&) = delete;
  ChaChaPoly& operator=(const ChaChaPoly&) = delete;
  ~ChaChaPoly() {
    check(EVP_CipherInit_ex(context_, nullptr, nullptr, ByteArray<32>{}.data(), nullptr, kSeal));
  }

  // False if the tag that was expected is wrong. The text is transformed either way.
  [[nodiscard]] bool run(ByteView ad, MutableBytes text) {
    int size = 0;
    if (!ad.empty())
      check(EVP_CipherUpdate(context_, nullptr, &size, ad.data(), static_cast<int>(ad.size())));
    if (!text.empty())
      check(EVP_CipherUpdate(context_, text.data(), &size, text.data(), static_cast<int>(text.size())));
    return EVP_CipherFinal_ex(context_, ByteArray<1>{}.data(), &size) == 1;
  }
  void expect_tag(MutableBytes tag) {
    check(EVP_CIPHER_CTX_ctrl(context_, EVP_CTRL_AEAD_SET_TAG, kTagSize, tag.data()));
  }
  void write_tag(MutableBytes tag) {
    check(EVP_CIPHER_CTX_ctrl(context_, EVP_CTRL_AEAD_GET_TAG, kTagSize, tag.data()));
  }

 private:
  using Context = std::unique_ptr<EVP_CIPHER_CTX, decltype(&EVP_CIPHER_CTX_free)>;

  // These calls fail only through a bug or a broken system, where going on could leak plaintext.
  static void check(int result) {
    if (result != 1) std::abort();
  }
  static EVP_CIPHER_CTX* thread_context() {
    thread_local const Context context = [] {
      Context made{EVP_CIPHER_CTX_new(), EVP_CIPHER_CTX_free};
      check(made ? EVP_EncryptInit_ex(made.get(), EVP_chacha20_poly1305(), nullptr, nullptr, nullptr) : 0);
      return made;
    }();
    return context.get();
  }

  EVP_CIPHER_CTX* context_ = thread_context();
};

}  // namespace

void CipherKey::seal(std::uint64_t nonce, ByteView ad, MutableBytes text_then_tag) const {
  if (text_then_tag.size() < kTagSize) std::abort();
  ChaChaPoly cipher{*this, nonce, ChaChaPoly::kSeal};
  if (!cipher.run(ad, text_then_tag.first(text_then_tag.size() - kTagSize))) std::abort();
  cipher.write_tag(text_then_tag.last(kTagSize));
}

bool CipherKey::open(std::uint64_t nonce, ByteView ad, MutableBytes text_then_tag) const {
  if (text_then_tag.size() < kTagSize) return false;
  const MutableBytes text = text_then_tag.first(text_then_tag.size() - kTagSize);
  {
    ChaChaPoly cipher{*this, nonce, ChaChaPoly::kOpen};
    cipher.expect_tag(text_then_tag.last(kTagSize));
    if (cipher.run(ad, text)) return true;
  }
  // The same keystream puts the text back. The tag that this makes is never read.
  if (!ChaChaPoly{*this, nonce, ChaChaPoly::kSeal}.run({}, text)) std::abort();
  return false;
}

CipherKey CipherKey::rekeyed() const {
  Secret<struct RekeyPurpose, 32 + kTagSize> zeros;
  seal(UINT64_MAX, {}, zeros.writable());
  return CipherKey{zeros.expose().first<32>()};
}

}  // namespace spindrift
