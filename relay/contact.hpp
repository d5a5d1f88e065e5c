#pragma once

#include "core/node/network_view.hpp"

namespace spindrift {

// A relay's standing session with one authority: it gets the time, keeps its own descriptor registered, and
// waits there for changes to the others', so that a restarted relay is usable again within moments.
class Contact {
 public:
  // What a relay tells the authorities about itself.
  struct Declaration {
    Descriptor::Ptr descriptor;  // Null while there is nothing to register.
    std::uint32_t capacity_kbit = 0;
    std::uint32_t family = 0;
    bool leaving = false;
    bool operator==(const Declaration&) const = default;
  };

  Contact(Instant now, Uplink& uplink, NetworkView& view, const Identity& identity, Authority authority);
  Contact(const Contact&) = delete;
  Contact& operator=(const Contact&) = delete;

  Instant poll(Instant now, const Declaration& declaration);

  [[nodiscard]] const Authority& authority() const { return authority_; }
  [[nodiscard]] DirectorySession& session() { return *session_; }
  // Whether this session has registered, so that the authority knows who is asking.
  [[nodiscard]] bool accepted() const { return accepted_; }
  // Empty if all is well so far.
  [[nodiscard]] std::string_view problem() const { return problem_; }

 private:
  void connect(Instant now);
  void declare(Instant now, const Declaration& declaration);
  void wait_for_changes(Instant now);

  Uplink& uplink_;
  NetworkView& view_;
  const Identity& identity_;
  Authority authority_;
  std::unique_ptr<DirectorySession> session_;
  Declaration declared_;
  bool accepted_ = false;
  std::string_view problem_;
  WallTime since_{};  // By the authority's clock.
  Instant resumes_at_ = kLongAgo;
  Instant next_declaration_ = kLongAgo;
  Instant next_time_ = kLongAgo;
  Instant next_changes_ = kLongAgo;
};

}  // namespace spindrift
