#pragma once

#include "client/setup/network_changes.hpp"
#include "core/records/network_history.hpp"
#include "core/runtime/daemon/places.hpp"
#include "relay/store/open_store.hpp"

// Updates of the network file, as files that pass between authorities. Every failure is a UserError.
namespace spindrift {

// Copies of one update, with the signatures by `signers` in any of them.
Document read_update_files(const std::vector<std::string>& files, std::span<const VerifyKey> signers);

// This machine's authority. It remembers what it has signed, since two updates with one serial, each with a
// majority, would split the network for good.
class UpdateSigner {
 public:
  // `abandon` lets it sign in place of an update that it has signed before.
  UpdateSigner(const Places& places, WallTime now, bool abandon);

  [[nodiscard]] const Network& current() const { return current_; }
  // What a majority's signatures would change. Refuses an update that cannot follow the current version.
  [[nodiscard]] std::vector<std::string> review(const Document& update) const;

  Document propose(const NetworkChanges& changes, const std::filesystem::path& file);
  Document sign(Document update, const std::filesystem::path& file);

 private:
  [[nodiscard]] std::optional<Document> signed_before() const;
  void check_not_rival(const Document& update) const;
  void record(const Document& update) const;

  WallTime now_;
  bool abandon_;
  Network current_;
  IdentitySeed seed_;
  StoreConfig store_;
  std::filesystem::path record_file_;
};

}  // namespace spindrift
