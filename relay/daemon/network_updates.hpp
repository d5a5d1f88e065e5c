#pragma once

#include <string>

#include "core/records/network_history.hpp"

namespace spindrift {

// Why NetworkHistory::apply() gave this verdict on the document, with the fix.
std::string explain_refused_update(Status verdict, ByteView document, const Network& current);

}  // namespace spindrift
