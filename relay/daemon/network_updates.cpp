#include "relay/daemon/network_updates.hpp"

#include <fmt/core.h>

namespace spindrift {

std::string explain_refused_update(Status verdict, ByteView document, const Network& current) {
  const std::optional<Document> parsed = Document::parse(document);
  const std::optional<NetworkUpdate> update = parsed ? NetworkUpdate::read(*parsed) : std::nullopt;
  if (!update) return "this is not an update of a network file, or it is damaged; copy it again, whole";
  const Network& next = update->network;
  if (next.name != current.name) return "this update is for another network, and a network keeps its name";
  if (next.ipv4_range != current.ipv4_range)
    return "an update cannot change `ipv4_range`; propose it again without";
  if (verdict == Status::kStale) {
    return fmt::format("this is update {}, but the next must be {}; {}", next.serial, current.serial + 1,
                       next.serial <= current.serial ? "if it is not already in force, propose it again"
                                                     : "apply the earlier ones first");
  }
  if (verdict == Status::kBadSignature) {
    const std::vector<VerifyKey> signers = current.signers();
    return fmt::format(
        "not enough signatures: {} of the {} authorities signed it, and {} must; have more sign it",
        parsed->signers(signers).size(), signers.size(), current.majority());
  }
  if (verdict == Status::kFull)
    return "this node holds all the updates that it can; give it a newer network file";
  return std::string{describe(verdict)};
}

}  // namespace spindrift
