#pragma once

#include "core/records/network.hpp"

namespace spindrift {

enum class DocumentKind : std::uint8_t {
  kRelayList = 1,
  kLease = 2,
  kTime = 3,
  kLeaseVote = 4,
  kListVote = 5,
  kNetworkUpdate = 6,
  kListChanges = 7,
};

// A statement by authorities: a body, and a list of their signatures.
class Document {
 public:
  Document(DocumentKind kind, Bytes body) : kind_{kind}, body_{std::move(body)} {}
  static std::optional<Document> parse(ByteView bytes);
  [[nodiscard]] Bytes encode() const;

  // Replaces any earlier signature by this key.
  Document& sign(const SigningKey& authority);
  // Takes over those of the other's signatures that are by `keys`, and hold for this kind and body.
  void merge(const Document& other, std::span<const VerifyKey> keys);
  // The same signatures under another body, by which they can travel without their own and be put back on it.
  [[nodiscard]] Document with_body(DocumentKind kind, Bytes body) const;

  [[nodiscard]] DocumentKind kind() const { return kind_; }
  // Unverified.
  [[nodiscard]] ByteView body() const { return body_; }
  // Those of `keys` that have signed it.
  [[nodiscard]] std::vector<VerifyKey> signers(std::span<const VerifyKey> keys) const;
  [[nodiscard]] bool has_majority(std::span<const VerifyKey> keys) const {
    return signers(keys).size() > keys.size() / 2;
  }

 private:
  struct Endorsement {
    RelayId authority;
    Signature signature;
  };

  [[nodiscard]] Bytes signed_part() const;
  void put(const Endorsement& endorsement);

  DocumentKind kind_;
  Bytes body_;
  std::vector<Endorsement> endorsements_;
};

}  // namespace spindrift
