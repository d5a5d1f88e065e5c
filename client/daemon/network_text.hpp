#pragma once

#include "core/records/network.hpp"

// A network as someone has pasted it. Text that cannot be read is a UserError.
namespace spindrift {

Network read_invitation(std::string_view text);
// A network file, or text with an invitation in it. `source` names it in a refusal.
Network read_network_text(std::string_view text, const std::string& source);

}  // namespace spindrift
