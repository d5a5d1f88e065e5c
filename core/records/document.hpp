#pragma once

#include "core/records/network.hpp"

namespace spindrift {

enum class DocumentKind : std::uint8_t { kRelayList = 1, kLease = 2, kTime = 3 };

// A statement by authorities: a body, and a list of their signatures.
class Document {
 public:
  Document(DocumentKind kind, Bytes body) : kind_{kind}, body_{std::move(body)} {}
  static std::optional<Document> parse(ByteView bytes);

  Document& sign(const SigningKey& authority);
  [[nodiscard]] Bytes encode() const;

  // The body, if it is of this kind and `needed` different authorities of the network have signed it.
  [[nodiscard]] std::optional<ByteView> verified_body(DocumentKind kind, const Network& network,
                                                      std::size_t needed) const;

 private:
  struct Endorsement {
    RelayId authority;
    Signature signature;
  };

  [[nodiscard]] Bytes signed_part() const;

  DocumentKind kind_;
  Bytes body_;
  std::vector<Endorsement> endorsements_;
};

}  // namespace spindrift
