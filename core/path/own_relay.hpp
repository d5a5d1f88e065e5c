#pragma once

#include <functional>

#include "core/records/relay_table.hpp"

namespace spindrift {

// A relay in the same process as a client, whose cells can then hide among those that it forwards.
class OwnRelay {
 public:
  // Shown every cell before the relay peels it. Returns true if the cell was the client's.
  using Catcher = std::function<bool(Instant, CellView)>;

  virtual ~OwnRelay() = default;

  [[nodiscard]] virtual RelayId id() const = 0;
  // Whether other relays exchange cells with it now.
  [[nodiscard]] virtual bool carries_cells() const = 0;
  // When a cell last came from any of them.
  [[nodiscard]] virtual Instant last_heard() const = 0;
  [[nodiscard]] virtual const RelayTable& relays() const = 0;
  virtual void send_own(Instant now, RelayId next, CellView cell) = 0;
  virtual void on_cell(Catcher catcher) = 0;
};

}  // namespace spindrift
