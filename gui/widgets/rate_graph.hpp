#pragma once

#include "gui/model/rate_history.hpp"
#include "gui/widgets/surfaces.hpp"

namespace spindrift::gui {

// The last minute's throughput, with its present rates in words.
class RateGraph : public Card {
 public:
  RateGraph();
  void add(const Status& status);

 private:
  void paint(QPainter& painter, const QRectF& box) const;

  RateHistory history_;
  Label* received_ = new Label{{}, Type::kAction, Tone::kAccent};
  Label* sent_ = new Label{{}, Type::kAction, Tone::kGood};
  Canvas* plot_ = new Canvas{[this](QPainter& painter, const QRectF& box) { paint(painter, box); }};
};

}  // namespace spindrift::gui
