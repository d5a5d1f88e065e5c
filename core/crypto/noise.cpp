#include "core/crypto/noise.hpp"

#include "core/base/reader.hpp"
#include "core/crypto/blake2b.hpp"

namespace spindrift {
namespace {

constexpr std::size_t kHashSize = 64;
using HashOutput = std::span<std::uint8_t, kHashSize>;
using KeyMaterial = Secret<struct KeyMaterialPurpose, kHashSize>;

// Noise asks for HMAC, and not for BLAKE2b's own keyed mode.
void hmac(ByteView key, ByteView message, ByteView suffix, HashOutput out) {
  constexpr std::uint8_t kInnerPad = 0x36;
  constexpr std::uint8_t kOuterPad = 0x5c;
  Secret<struct HmacKeyPurpose, Blake2b::kInputBlockSize> padded;
  copy_bytes(key, padded.writable());
  for (std::uint8_t& byte : padded.writable()) byte ^= kInnerPad;
  Blake2b{out}.add(padded.expose()).add(message).add(suffix).finish();
  for (std::uint8_t& byte : padded.writable()) byte ^= kInnerPad ^ kOuterPad;
  Blake2b{out}.add(padded.expose()).add(out).finish();
}

// An output may overwrite the chaining key.
void hkdf(ByteView chaining_key, ByteView input, HashOutput first, HashOutput second) {
  KeyMaterial extracted;
  hmac(chaining_key, input, {}, extracted.writable());
  hmac(extracted.expose(), {}, ByteArray<1>{1}, first);
  hmac(extracted.expose(), first, ByteArray<1>{2}, second);
}

CipherKey truncated(const KeyMaterial& material) { return CipherKey{material.expose().first<32>()}; }

std::string_view protocol_name(NoisePattern pattern) {
  return pattern == NoisePattern::kNK ? "Noise_NK_25519_ChaChaPoly_BLAKE2b"
                                      : "Noise_IK_25519_ChaChaPoly_BLAKE2b";
}

}  // namespace

SymmetricState::SymmetricState(std::string_view protocol_name) {
  // Both names fit in a hash, so they are padded and not hashed.
  copy_bytes(bytes_of(protocol_name), hash_);
  copy_bytes(hash_, chaining_key_.writable());
}

void SymmetricState::mix_hash(ByteView data) { Blake2b{hash_}.add(hash_).add(data).finish(); }

void SymmetricState::mix_key(const SharedSecret& secret) {
  KeyMaterial key;
  hkdf(chaining_key_.expose(), secret.expose(), chaining_key_.writable(), key.writable());
  key_ = truncated(key);
  nonce_ = 0;
}

Bytes SymmetricState::encrypt_and_hash(ByteView plaintext) {
  Bytes ciphertext(plaintext.size() + kTagSize);
  copy_bytes(plaintext, ciphertext);
  key_.seal(nonce_++, hash_, ciphertext);
  mix_hash(ciphertext);
  return ciphertext;
}

std::optional<Bytes> SymmetricState::decrypt_and_hash(ByteView ciphertext) {
  Bytes plaintext = to_bytes(ciphertext);
  if (!key_.open(nonce_, hash_, plaintext)) return std::nullopt;
  ++nonce_;
  mix_hash(ciphertext);
  plaintext.erase(plaintext.end() - kTagSize, plaintext.end());
  return plaintext;
}

TransportKeys SymmetricState::split() const {
  KeyMaterial first;
  KeyMaterial second;
  hkdf(chaining_key_.expose(), {}, first.writable(), second.writable());
  return {.send = truncated(first), .receive = truncated(second), .handshake_hash = hash_};
}

Handshake::Handshake(NoisePattern pattern, Role role, ByteView prologue, const DhPublic& responder)
    : pattern_{pattern}, role_{role}, symmetric_{protocol_name(pattern)} {
  symmetric_.mix_hash(prologue);
  symmetric_.mix_hash(responder);
}

Handshake Handshake::initiator(ByteView prologue, const DhPublic& responder, const DhKeyPair* own_static) {
  const NoisePattern pattern = own_static != nullptr ? NoisePattern::kIK : NoisePattern::kNK;
  Handshake handshake{pattern, Role::kInitiator, prologue, responder};
  handshake.remote_static_ = responder;
  if (own_static != nullptr) handshake.static_ = *own_static;
  return handshake;
}

Handshake Handshake::responder(NoisePattern pattern, ByteView prologue, const DhKeyPair& own_static) {
  Handshake handshake{pattern, Role::kResponder, prologue, own_static.public_key};
  handshake.static_ = own_static;
  return handshake;
}

std::optional<Bytes> Handshake::write(ByteView payload, Random& random) {
  if (finished() || !writes_next()) return std::nullopt;
  Handshake next = *this;
  std::optional<Bytes> message = next.write_tokens(payload, random);
  if (!message || message->size() > kMaxHandshakeMessage) return std::nullopt;
  commit(std::move(next));
  return message;
}

std::optional<Bytes> Handshake::read(ByteView message) {
  if (finished() || writes_next() || message.size() > kMaxHandshakeMessage) return std::nullopt;
  Handshake next = *this;
  std::optional<Bytes> payload = next.read_tokens(message);
  if (payload) commit(std::move(next));
  return payload;
}

TransportKeys Handshake::split() const {
  if (!finished()) std::abort();
  TransportKeys keys = symmetric_.split();
  if (role_ == Role::kResponder) std::swap(keys.send, keys.receive);
  return keys;
}

bool Handshake::writes_next() const { return (messages_ == 0) == (role_ == Role::kInitiator); }

std::span<const Handshake::Token> Handshake::next_tokens() const {
  static constexpr std::array kNkFirst{Token::kE, Token::kEs};
  static constexpr std::array kNkReply{Token::kE, Token::kEe};
  static constexpr std::array kIkFirst{Token::kE, Token::kEs, Token::kS, Token::kSs};
  static constexpr std::array kIkReply{Token::kE, Token::kEe, Token::kSe};
  if (pattern_ == NoisePattern::kNK) return messages_ == 0 ? kNkFirst : kNkReply;
  if (messages_ == 0) return kIkFirst;
  return kIkReply;
}

// A token's first letter names the initiator's key, and its second the responder's.
bool Handshake::mix_agreement(Token token) {
  const bool initiator_static = token == Token::kSe || token == Token::kSs;
  const bool responder_static = token == Token::kEs || token == Token::kSs;
  const bool own_static = role_ == Role::kInitiator ? initiator_static : responder_static;
  const bool peer_static = role_ == Role::kInitiator ? responder_static : initiator_static;
  const std::optional<SharedSecret> secret = agree(own_static ? static_.secret : ephemeral_.secret,
                                                   peer_static ? remote_static_ : remote_ephemeral_);
  if (secret) symmetric_.mix_key(*secret);
  return secret.has_value();
}

std::optional<Bytes> Handshake::write_tokens(ByteView payload, Random& random) {
  Bytes message;
  for (const Token token : next_tokens()) {
    if (token == Token::kE) {
      ephemeral_ = DhKeyPair::generate(random);
      symmetric_.mix_hash(ephemeral_.public_key);
      append(message, ephemeral_.public_key);
    } else if (token == Token::kS) {
      append(message, symmetric_.encrypt_and_hash(static_.public_key));
    } else if (!mix_agreement(token)) {
      return std::nullopt;
    }
  }
  append(message, symmetric_.encrypt_and_hash(payload));
  return message;
}

std::optional<Bytes> Handshake::read_tokens(ByteView message) {
  Reader reader{message};
  for (const Token token : next_tokens()) {
    if (token == Token::kE) {
      remote_ephemeral_ = reader.array<sizeof(DhPublic)>();
      symmetric_.mix_hash(remote_ephemeral_);
    } else if (token == Token::kS) {
      const std::optional<Bytes> key = symmetric_.decrypt_and_hash(reader.take(sizeof(DhPublic) + kTagSize));
      if (!key) return std::nullopt;
      copy_bytes(*key, remote_static_);
    } else {
      reader.require(mix_agreement(token));
    }
    if (!reader.ok()) return std::nullopt;
  }
  return symmetric_.decrypt_and_hash(reader.rest());
}

void Handshake::commit(Handshake&& next) {
  *this = std::move(next);
  ++messages_;
  if (!finished()) return;
  static_ = {};
  ephemeral_ = {};
}

}  // namespace spindrift
