#pragma once

#include <optional>

#include "core/crypto/x25519.hpp"

// The Noise Protocol Framework, revision 34, with 25519, ChaChaPoly and BLAKE2b.
namespace spindrift {

inline constexpr std::size_t kTagSize = 16;
// What either message of NK, and the reply of IK, adds to its payload: an ephemeral key and a tag.
inline constexpr std::size_t kNkOverhead = 48;
// What the first message of IK adds: also the initiator's sealed static key.
inline constexpr std::size_t kIkOverhead = 96;
inline constexpr std::size_t kMaxHandshakeMessage = 65535;

// ChaCha20-Poly1305, in place; the last kTagSize bytes of the buffer are the tag.
class CipherKey {
 public:
  CipherKey() = default;
  explicit CipherKey(std::span<const std::uint8_t, 32> key) : key_{key} {}

  // The caller uses each nonce once, and never 2^64 - 1, which rekeyed() takes.
  void seal(std::uint64_t nonce, ByteView ad, MutableBytes text_then_tag) const;
  // A failure leaves the buffer as it was, so the caller can try another key.
  [[nodiscard]] bool open(std::uint64_t nonce, ByteView ad, MutableBytes text_then_tag) const;
  [[nodiscard]] CipherKey rekeyed() const;
  [[nodiscard]] std::span<const std::uint8_t, 32> expose() const { return key_.expose(); }

 private:
  Secret<struct CipherKeyPurpose, 32> key_;
};

struct TransportKeys {
  CipherKey send;
  CipherKey receive;
  ByteArray<64> handshake_hash{};
};

enum class NoisePattern { kNK, kIK };

// Noise's SymmetricState. Both patterns mix in a key before they encrypt, so there is no keyless case.
class SymmetricState {
 public:
  explicit SymmetricState(std::string_view protocol_name);

  void mix_hash(ByteView data);
  void mix_key(const SharedSecret& secret);
  Bytes encrypt_and_hash(ByteView plaintext);
  std::optional<Bytes> decrypt_and_hash(ByteView ciphertext);
  // As the initiator sees them.
  [[nodiscard]] TransportKeys split() const;

 private:
  Secret<struct ChainingKeyPurpose, 64> chaining_key_;
  ByteArray<64> hash_{};
  CipherKey key_;
  std::uint64_t nonce_ = 0;
};

// Two messages: the initiator writes and then reads, the responder reads and then writes. A call that
// fails, or comes out of turn, returns nothing and changes nothing, so a forged message does no harm.
class Handshake {
 public:
  // IK when given a static key, otherwise NK.
  static Handshake initiator(ByteView prologue, const DhPublic& responder,
                             const DhKeyPair* own_static = nullptr);
  static Handshake responder(NoisePattern pattern, ByteView prologue, const DhKeyPair& own_static);

  // Returns the message. Fails if the peer's key has low order, or the message would be too long.
  std::optional<Bytes> write(ByteView payload, Random& random);
  // Returns the payload. That of the first message may be a replay, and has no forward secrecy.
  std::optional<Bytes> read(ByteView message);

  [[nodiscard]] bool finished() const { return messages_ == 2; }
  // Stops the program unless finished().
  [[nodiscard]] TransportKeys split() const;
  // Zeros at a responder under NK, and under IK until it has read the first message.
  [[nodiscard]] const DhPublic& remote_static() const { return remote_static_; }

 private:
  enum class Role { kInitiator, kResponder };
  enum class Token { kE, kS, kEe, kEs, kSe, kSs };

  Handshake(NoisePattern pattern, Role role, ByteView prologue, const DhPublic& responder);

  [[nodiscard]] bool writes_next() const;
  [[nodiscard]] std::span<const Token> next_tokens() const;
  [[nodiscard]] bool mix_agreement(Token token);
  std::optional<Bytes> write_tokens(ByteView payload, Random& random);
  std::optional<Bytes> read_tokens(ByteView message);
  void commit(Handshake&& next);

  NoisePattern pattern_;
  Role role_;
  int messages_ = 0;
  SymmetricState symmetric_;
  DhKeyPair static_;
  DhKeyPair ephemeral_;
  DhPublic remote_static_{};
  DhPublic remote_ephemeral_{};
};

}  // namespace spindrift
