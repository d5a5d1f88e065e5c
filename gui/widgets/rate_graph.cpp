#include "gui/widgets/rate_graph.hpp"

#include <QPainterPath>

namespace spindrift::gui {
namespace {

QPainterPath rate_curve(const RateHistory& history, double RateHistory::Sample::*rate, const QRectF& plot) {
  QPainterPath curve{plot.bottomLeft()};
  const double ceiling = history.ceiling();
  const double step = plot.width() / RateHistory::kSpan.count();
  for (const RateHistory::Sample& sample : history.samples()) {
    const QPointF to{plot.right() - step * (history.latest().at - sample.at).count(),
                     plot.bottom() - plot.height() * sample.*rate / ceiling};
    const QPointF from = curve.currentPosition();
    const double middle = (from.x() + to.x()) / 2;
    curve.cubicTo({middle, from.y()}, {middle, to.y()}, to);
  }
  return curve;
}

}  // namespace

RateGraph::RateGraph() : Card{column({})} {
  plot_->setMinimumHeight(64);
  QBoxLayout* legend =
      row({grown(new Label{Text::tr("Through Spindrift, in the last minute"), Type::kStrong}),
           received_->unbroken(), sent_->unbroken()},
          kPadding);
  layout()->addWidget(boxed(column({legend, grown(plot_)})));
}

void RateGraph::add(const Status& status) {
  const bool was_flat = history_.peak() == 0;
  history_.add(std::chrono::steady_clock::now().time_since_epoch(), status);
  received_->set(Text::tr("↓ %1 in").arg(rate_text(history_.latest().received)));
  sent_->set(Text::tr("↑ %1 out").arg(rate_text(history_.latest().sent)));
  if (!was_flat || history_.peak() > 0) plot_->update();
}

void RateGraph::paint(QPainter& painter, const QRectF& box) const {
  painter.setFont(font_of(Type::kTiny));
  const QFontMetrics metrics = painter.fontMetrics();
  const QRectF plot = box.adjusted(metrics.horizontalAdvance(rate_text(500e6 / 8)) + kNear, 7.5, -2, -7.5);
  for (const double level : {0.0, 0.5, 1.0}) {
    const double y = std::floor(plot.bottom() - level * plot.height()) + 0.5;
    painter.setPen(colours().line);
    painter.drawLine(QLineF{plot.left(), y, plot.right(), y});
    painter.setPen(colours().muted);
    painter.drawText(QRectF{0, y - 20, plot.left() - kNear, 40}, Qt::AlignVCenter | Qt::AlignRight,
                     level == 0 ? "0" : rate_text(level * history_.ceiling()));
  }
  const QPainterPath received = rate_curve(history_, &RateHistory::Sample::received, plot);
  QPainterPath area = received;
  area.lineTo(plot.bottomRight());
  QLinearGradient wash{plot.topLeft(), plot.bottomLeft()};
  wash.setColorAt(0, faded(colours().accent, 0.38));
  wash.setColorAt(1, faded(colours().accent, 0.04));
  painter.fillPath(area, wash);
  painter.strokePath(rate_curve(history_, &RateHistory::Sample::sent, plot),
                     QPen{colours().good, 2, Qt::DotLine, Qt::RoundCap});
  painter.strokePath(received, QPen{colours().accent, 2});
}

}  // namespace spindrift::gui
