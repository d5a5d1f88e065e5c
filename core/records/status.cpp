#include "core/records/status.hpp"

namespace spindrift {

std::string_view describe(Status status) {
  switch (status) {
    case Status::kOk:
      return "accepted";
    case Status::kMalformed:
      return "the directory could not read the request";
    case Status::kBadSignature:
      return "a signature is wrong";
    case Status::kStale:
      return "the record is out of date, or the directory holds a newer one for this key";
    case Status::kTaken:
      return "it is registered to another key";
    case Status::kNotFound:
      return "the directory does not know it";
    case Status::kBadPuzzle:
      return "the directory is under load, and wants a harder puzzle solved";
    case Status::kFull:
      return "the directory is full";
    case Status::kStorageFailed:
      return "the directory could not use its store";
    case Status::kUnreachable:
      return "the directory got no answer at the relay's address; check `addresses`, the firewall and port "
             "forwarding";
    case Status::kAddressTaken:
      return "the address is leased to another key";
    case Status::kBusy:
      return "the directory is busy with another request for the same thing; trying again";
    case Status::kCrowdedAddress:
      return "the network allows no more relays at this IPv4 address; stop one, or use another address";
    case Status::kTooLarge:
      return "the request is larger than the directory accepts";
  }
  return "refused for a reason that this version does not know";
}

}  // namespace spindrift
