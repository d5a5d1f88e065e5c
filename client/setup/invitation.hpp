#pragma once

#include "core/records/network.hpp"

// What founders and authorities pass to each other. Text that cannot be read is a UserError.
namespace spindrift {

// The whole network file, on one line.
std::string invitation_to(const Network& network);
// `source` is an invitation, or the path of a file that holds one or is a network file.
Network network_from(const std::string& source);

// All that an update needs to add an authority.
std::string entry_of(const Authority& authority);
Authority read_entry(std::string_view text);

}  // namespace spindrift
