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
Digest checksum(const IdentitySeed& seed) { return digest("spindrift v1 key file", {seed.expose()}); }

}  // namespace

IdentitySeed load_or_create_key(const std::filesystem::path& path, Random& random) {
  if (std::optional<Bytes> stored = read_secret_file(path, kMostBytes)) {
    Reader in{*stored};
    in.require(text_of(in.take(kMagic.size())) == kMagic);
    IdentitySeed seed;
    copy_bytes(in.take(32), seed.writable());
    in.require(equal_secret(in.array<32>(), checksum(seed)));
    wipe(*stored);
    if (in.done()) return seed;
    throw UserError{path.string() +
                    " is damaged, or from a newer Spindrift; restore it from a backup, or remove it to take "
                    "a new identity"};
  }
  IdentitySeed seed = IdentitySeed::generate(random);
  Secret<struct KeyFileTag, kMagic.size() + 64> content;
  SpanWriter{content.writable()}.bytes(bytes_of(kMagic)).bytes(seed.expose()).bytes(checksum(seed));
  make_private_directory(path.parent_path());
  // A daemon and `--print-key` may both be here, and must agree on the key.
  return create_file_atomically(path, content.expose()) ? seed : load_or_create_key(path, random);
}

}  // namespace spindrift
