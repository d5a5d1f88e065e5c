#pragma once

#include <cstdint>
#include <string_view>

namespace spindrift {

// The directory's verdict on a request or a record.
enum class Status : std::uint8_t {
  kOk = 0,
  kMalformed = 1,
  kBadSignature = 2,
  kStale = 3,
  kTaken = 4,
  kNotFound = 5,
  kBadPuzzle = 6,
  kFull = 7,
  kStorageFailed = 8,
  kUnreachable = 9,
  kAddressTaken = 10,
  kBusy = 11,
  kCrowdedAddress = 12,
  kTooLarge = 13,
};
std::string_view describe(Status status);

}  // namespace spindrift
