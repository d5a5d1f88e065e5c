#pragma once

#include "core/session/conduits.hpp"

namespace spindrift {

// Makes the response that comes by `conduit` say that the connection closes. A browser would otherwise send
// its next request, for any host, this way too, and take what the first server went on to say as the answer.
std::unique_ptr<Conduit> with_one_response(std::unique_ptr<Conduit> conduit);

// A whole response whose body is the cause.
Bytes http_failure(std::string_view status, std::string_view cause);

}  // namespace spindrift
