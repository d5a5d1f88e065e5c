#pragma once

#include <string_view>
#include <vector>

namespace spindrift {

// The implementations of AES and POLYVAL, slowest first. All give the same results. Asking a cipher for one
// that this processor lacks stops the program.
enum class CipherBackend { kPortable, kAesNi, kAvx2, kVaes, kVaes512, kArmv8 };

CipherBackend best_backend();
// For measuring a slower one: makes it the best for ciphers made afterwards. Call it before starting threads.
void prefer_backend(CipherBackend backend);
std::vector<CipherBackend> available_backends();
std::string_view name_of(CipherBackend backend);

}  // namespace spindrift
