#pragma once

#include "core/node/overlay.hpp"

// Loads on a lab's directory. Each prints a line for each result as it comes.
namespace spindrift::load {

class Job {
 public:
  virtual ~Job() = default;
  virtual Instant poll(Instant now) = 0;
  [[nodiscard]] virtual bool done() const = 0;
};

// All of a job's sessions share one tree, since a client may draw only so many.
struct Site {
  Overlay& overlay;
  std::shared_ptr<Tree> tree;
};

// Claims load0.anon and so on, with two rival keys for every tenth. Prints "granted NAME KEY IPV4" or
// "refused NAME KEY".
std::unique_ptr<Job> claim(const Site& site, std::size_t count);
// Asks one machine for each of those names, and the next for the address that it gave. Prints
// "NAME KEY IPV4 KEY_AT_THAT_ADDRESS", with dashes for what was not found.
std::unique_ptr<Job> check(const Site& site, std::size_t count);
// Takes a service's tails, paying whatever they cost. Prints "TAILS PRICE" for each session, and is never
// done.
std::unique_ptr<Job> drain(const Site& site, std::string name);

}  // namespace spindrift::load
