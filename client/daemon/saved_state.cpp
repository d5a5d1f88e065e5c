#include "client/daemon/saved_state.hpp"

#include <fmt/core.h>

#include "core/base/text.hpp"
#include "core/base/user_error.hpp"
#include "core/records/messages.hpp"
#include "core/runtime/files.hpp"
#include "core/runtime/log.hpp"

namespace spindrift {
namespace {

// One flipped bit in a salt would otherwise unpin every name without a word.
Digest checksum(ByteView content) { return digest("spindrift v1 state file", {content}); }

void store(const std::filesystem::path& path, Bytes content) {
  const Digest sum = checksum(content);
  append(content, sum);
  write_file_atomically(path, content);
}

template <class Stored>
std::optional<Stored> load(const std::filesystem::path& path, std::string_view loss) {
  const std::optional<Bytes> bytes = read_secret_file(path, Stored::kMostBytes + sizeof(Digest));
  if (!bytes) return std::nullopt;
  Reader in{*bytes};
  const ByteView content = in.take(bytes->size() - std::min(bytes->size(), sizeof(Digest)));
  std::optional<Stored> stored = Stored::parse(content);
  if (stored && in.array<32>() == checksum(content)) return stored;
  throw UserError{
      fmt::format("{} is damaged, or from a newer Spindrift; restore it from a backup, or remove it to {}",
                  path.string(), loss)};
}

}  // namespace

SavedState::SavedState(const std::filesystem::path& state_dir, const Network& network) {
  // By name, which outlasts any one authority. Trying another network must not cost this one's guards.
  const Digest id = digest("spindrift v1 network folder", {bytes_of(network.name)});
  const std::filesystem::path folder = state_dir / ("network-" + to_base32(ByteView{id}.first(10)));
  make_private_directory(folder);
  relays_file_ = folder / "relays";
  names_file_ = folder / "names";
  snapshot_file_ = folder / "directory";
}

PinnedRelays SavedState::load_relays() {
  saved_relays_ = load<PinnedRelays>(relays_file_, "choose new guards").value_or(PinnedRelays{});
  return saved_relays_;
}

NamePins SavedState::load_names(Random& random) {
  NamePins names = load<NamePins>(names_file_, "trust each name anew").value_or(NamePins{random});
  saved_names_ = names.size();
  return names;
}

Bytes SavedState::load_snapshot() const {
  try {
    return read_file(snapshot_file_, kMostReplyBytes).value_or(Bytes{});
  } catch (const UserError& error) {
    log_debug(error.what());
    return {};
  }
}

void SavedState::save_snapshot(ByteView snapshot) const {
  try {
    write_file_atomically(snapshot_file_, snapshot);
  } catch (const UserError& error) {
    log_debug(error.what());
  }
}

void SavedState::save(const PinnedRelays& relays, const NamePins& names) {
  try {
    if (relays != saved_relays_) store(relays_file_, relays.encode());
    saved_relays_ = relays;
    if (names.size() != saved_names_) store(names_file_, names.encode());
    saved_names_ = names.size();
    failure_.clear();
  } catch (const UserError& error) {
    if (std::exchange(failure_, error.what()).empty()) log_error(failure_);
  }
}

}  // namespace spindrift
