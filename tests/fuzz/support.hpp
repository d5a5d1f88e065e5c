#pragma once

#include <vector>

#include "core/base/bytes.hpp"
#include "core/base/reader.hpp"
#include "core/base/writer.hpp"

#define REQUIRE(condition) ((condition) ? void() : ::spindrift::test::broken(#condition, __FILE__, __LINE__))

namespace spindrift::test {

// Each target defines these two. Seeds are made at run time, so that they follow the encoders.
std::vector<Bytes> seeds();
void fuzz(ByteView input);

[[noreturn]] void broken(const char* condition, const char* file, int line);

}  // namespace spindrift::test
