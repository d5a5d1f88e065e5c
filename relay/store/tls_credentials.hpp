#pragma once

#include <filesystem>
#include <memory>

#include "core/crypto/secret.hpp"

namespace spindrift {

// A TLS client's PEM files, held in memory so that a confined process can still connect.
class TlsCredentials {
 public:
  TlsCredentials() = default;
  // Throws UserError unless each file is what it should be, and the key is private and fits the certificate.
  TlsCredentials(const std::filesystem::path& ca, const std::filesystem::path& certificate,
                 const std::filesystem::path& key);

  [[nodiscard]] ByteView ca() const { return ca_; }
  [[nodiscard]] ByteView certificate() const { return certificate_; }
  [[nodiscard]] ByteView expose_key() const { return *key_; }

 private:
  struct Wiper {
    void operator()(Bytes* bytes) const {
      wipe(*bytes);
      delete bytes;
    }
  };

  Bytes ca_;
  Bytes certificate_;
  std::unique_ptr<Bytes, Wiper> key_{new Bytes};
};

}  // namespace spindrift
