#include "relay/store/tls_credentials.hpp"

#include <fmt/core.h>
#include <openssl/pem.h>

#include "core/base/user_error.hpp"
#include "core/runtime/files.hpp"

namespace spindrift {
namespace {

namespace fs = std::filesystem;
constexpr std::size_t kMostPemBytes = std::size_t{1} << 20U;

Bytes present(std::optional<Bytes> content, const fs::path& path) {
  if (!content) throw UserError{fmt::format("{} does not exist; correct the path", path.string())};
  return *std::move(content);
}

template <class Object>
auto parse_pem(ByteView pem, Object* (*read)(BIO*, Object**, pem_password_cb*, void*),
               void (*release)(Object*)) {
  const std::unique_ptr<BIO, int (*)(BIO*)> in{BIO_new_mem_buf(pem.data(), static_cast<int>(pem.size())),
                                               BIO_free};
  // OpenSSL would otherwise ask at the terminal.
  const auto no_passphrase = [](char*, int, int, void*) { return -1; };
  return std::unique_ptr<Object, void (*)(Object*)>{
      in ? read(in.get(), nullptr, no_passphrase, nullptr) : nullptr, release};
}

auto parse_certificate(ByteView pem, const fs::path& path) {
  auto certificate = parse_pem(pem, PEM_read_bio_X509, X509_free);
  if (certificate) return certificate;
  throw UserError{
      fmt::format("{} holds no certificate; give a PEM file with a BEGIN CERTIFICATE line", path.string())};
}

}  // namespace

TlsCredentials::TlsCredentials(const fs::path& ca, const fs::path& certificate, const fs::path& key)
    : ca_{present(read_file(ca, kMostPemBytes), ca)},
      certificate_{present(read_file(certificate, kMostPemBytes), certificate)} {
  *key_ = present(read_secret_file(key, kMostPemBytes), key);
  parse_certificate(ca_, ca);
  const auto own = parse_certificate(certificate_, certificate);
  const auto secret = parse_pem(*key_, PEM_read_bio_PrivateKey, EVP_PKEY_free);
  if (!secret) {
    throw UserError{
        fmt::format("{} holds no private key; give a PEM file that has no passphrase", key.string())};
  }
  if (X509_check_private_key(own.get(), secret.get()) != 1) {
    throw UserError{fmt::format("{} is not the key of {}; give the pair that were made together",
                                key.string(), certificate.string())};
  }
}

}  // namespace spindrift
