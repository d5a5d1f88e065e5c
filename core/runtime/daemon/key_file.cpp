#include "core/runtime/daemon/key_file.hpp"

#include "core/base/reader.hpp"
#include "core/base/user_error.hpp"
#include "core/base/writer.hpp"
#include "core/crypto/hash.hpp"
#include "core/runtime/files.hpp"

namespace spindrift {
namespace {

constexpr std::string_view kMagic = "spindrift key 1\n";
constexpr std::size_t kMostBytes = 4096;

// Any 32 bytes are a valid seed, so without this a flipped bit would silently be another identity.
Digest key_checksum(const IdentitySeed& seed) { return digest("spindrift v1 key file", {seed.expose()}); }

}  // namespace

std::optional<IdentitySeed> find_key(const std::filesystem::path& path) {
  std::optional<Bytes> stored = read_secret_file(path, kMostBytes);
  if (!stored) return std::nullopt;
  Reader in{*stored};
  in.require(text_of(in.take(kMagic.size())) == kMagic);
  IdentitySeed seed;
  copy_bytes(in.take(32), seed.writable());
  in.require(equal_secret(in.array<32>(), key_checksum(seed)));
  wipe(*stored);
  if (in.done()) return seed;
  throw UserError{path.string() +
                  " is damaged, or from a newer Spindrift; restore it from a backup, or remove it to take "
                  "a new identity"};
}

IdentitySeed load_key(const std::filesystem::path& path) {
  if (std::optional<IdentitySeed> seed = find_key(path)) return *std::move(seed);
  throw UserError{"there is no key at " + path.string() + "; copy the key file there, or correct the path"};
}

bool create_key(const std::filesystem::path& path, const IdentitySeed& seed) {
  Secret<struct KeyFileTag, kMagic.size() + 64> content;
  SpanWriter{content.writable()}.bytes(bytes_of(kMagic)).bytes(seed.expose()).bytes(key_checksum(seed));
  make_private_directory(path.parent_path());
  return create_file_atomically(path, content.expose());
}

IdentitySeed load_or_create_key(const std::filesystem::path& path, Random& random) {
  if (std::optional<IdentitySeed> stored = find_key(path)) return *std::move(stored);
  IdentitySeed seed = IdentitySeed::generate(random);
  // A daemon and `--print-key` may both be here, and must agree on the key.
  return create_key(path, seed) ? seed : load_key(path);
}

}  // namespace spindrift
