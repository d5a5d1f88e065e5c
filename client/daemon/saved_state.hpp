#pragma once

#include <filesystem>

#include "core/node/name_pins.hpp"
#include "core/path/pins.hpp"
#include "core/records/network.hpp"

namespace spindrift {

// What a client keeps on disk for one network. A file that cannot be read is a UserError: starting afresh
// would mean new guards, and trusting every name again.
class SavedState {
 public:
  SavedState(const std::filesystem::path& state_dir, const Network& network);

  PinnedRelays load_relays();
  NamePins load_names(Random& random);
  // Only a copy of public records, so one that cannot be read or written is no error.
  [[nodiscard]] Bytes load_snapshot() const;
  void save_snapshot(ByteView snapshot) const;
  // Writes what has changed. A failure is kept for the status, and tried again at the next call.
  void save(const PinnedRelays& relays, const NamePins& names);
  [[nodiscard]] const std::string& failure() const { return failure_; }

 private:
  std::filesystem::path relays_file_;
  std::filesystem::path names_file_;
  std::filesystem::path snapshot_file_;
  PinnedRelays saved_relays_;
  std::optional<std::size_t> saved_names_ = 0;
  std::string failure_;
};

}  // namespace spindrift
