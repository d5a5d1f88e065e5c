#include "core/runtime/daemon/state_file.hpp"

#include <fmt/core.h>

#include "core/base/reader.hpp"
#include "core/base/text.hpp"
#include "core/base/user_error.hpp"
#include "core/crypto/hash.hpp"
#include "core/runtime/files.hpp"

namespace spindrift {
namespace {
Digest checksum(ByteView content) { return digest("spindrift v1 state file", {content}); }
}  // namespace

std::filesystem::path network_folder(const std::filesystem::path& state_dir, std::string_view network_name) {
  const Digest id = digest("spindrift v1 network folder", {bytes_of(network_name)});
  return state_dir / ("network-" + to_base32(ByteView{id}.first(10)));
}

void write_state_file(const std::filesystem::path& path, Bytes content) {
  const Digest sum = checksum(content);
  append(content, sum);
  write_file_atomically(path, content);
}

std::optional<Bytes> read_state_file(const std::filesystem::path& path, std::size_t most,
                                     std::string_view loss) {
  std::optional<Bytes> bytes = read_secret_file(path, most + sizeof(Digest));
  if (!bytes) return std::nullopt;
  Reader in{*bytes};
  const ByteView content = in.take(bytes->size() - std::min(bytes->size(), sizeof(Digest)));
  if (in.array<32>() != checksum(content)) refuse_damaged(path, loss);
  bytes->resize(content.size());
  return bytes;
}

void refuse_damaged(const std::filesystem::path& path, std::string_view loss) {
  throw UserError{
      fmt::format("{} is damaged, or from a newer Spindrift; restore it from a backup, or remove it to {}",
                  path.string(), loss)};
}

}  // namespace spindrift
