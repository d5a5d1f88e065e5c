#include "client/daemon/saved_state.hpp"

#include "core/base/user_error.hpp"
#include "core/records/messages.hpp"
#include "core/runtime/daemon/state_file.hpp"
#include "core/runtime/files.hpp"
#include "core/runtime/log.hpp"

namespace spindrift {
namespace {

template <class Stored>
std::optional<Stored> load(const std::filesystem::path& path, std::string_view loss) {
  const std::optional<Bytes> content = read_state_file(path, Stored::kMostBytes, loss);
  if (!content) return std::nullopt;
  std::optional<Stored> stored = Stored::parse(*content);
  if (!stored) refuse_damaged(path, loss);
  return stored;
}

}  // namespace

SavedState::SavedState(const std::filesystem::path& state_dir, const Network& network) {
  // Trying another network must not cost this one's guards.
  const std::filesystem::path folder = network_folder(state_dir, network.name);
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
    if (relays != saved_relays_) write_state_file(relays_file_, relays.encode());
    saved_relays_ = relays;
    if (names.size() != saved_names_) write_state_file(names_file_, names.encode());
    saved_names_ = names.size();
    failure_.clear();
  } catch (const UserError& error) {
    saved_names_.reset();  // A name may be forgotten and another pinned before the next try.
    if (std::exchange(failure_, error.what()).empty()) log_error(failure_);
  }
}

}  // namespace spindrift
