#pragma once

#include "core/base/network_clock.hpp"
#include "core/cell/peeler_commons.hpp"
#include "core/link/attach_server.hpp"
#include "core/records/relay_table.hpp"
#include "relay/egress.hpp"

namespace spindrift {

// All that a relay's forwarding threads share. Who may touch what:
//
// - The main thread runs the Forwarder and the rest of the relay. It alone changes these members, and only
//   while it holds `gate` exclusively. So it reads them with no lock, and by itself takes none for a cell.
// - Every other thread runs one ForwardingWorker, which shares `gate` for the length of each call, and keeps
//   no pointer into these members' tables from one call to the next.
// - A worker's own state (key cache, link masks, queues, counts) is its thread's. The main thread reaches
//   into it, to purge keys or to read counts, only while it holds `gate` exclusively.
// - Four things are written by all threads, and see to their own safety: the replay filter, `cap`, a client's
//   atomics, and each worker's ParcelQueue, which is the only way from a worker to the main thread.
struct ForwardingCommons {
  PeelerCommons peeling;
  AttachServer clients;
  ShortHash line_hash;
  Gate& gate;
  RelayId id{};
  RelayTable::Ptr relays = std::make_shared<RelayTable>();
  NetworkClock clock{};   // A recent copy, for the workers.
  bool open = true;       // If not, whatever arrives is dropped.
  bool catching = false;  // Whether the main thread must see each cell before it is peeled.
  SharedCap cap{};
};

}  // namespace spindrift
