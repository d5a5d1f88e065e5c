#pragma once

#include <QElapsedTimer>
#include <QPainterPath>
#include <QTimer>

#include "gui/model/path_layout.hpp"
#include "gui/widgets/controls.hpp"

namespace spindrift::gui {

// One tree, from this machine to the far side. Dots move only for cells that the daemon has counted, and
// nothing runs while there are none or the picture is hidden.
class PathPicture : public QWidget {
 public:
  // `chosen` is told which relay the pointer or the arrow keys are on, if any.
  explicit PathPicture(std::function<void(const PathNode*)> chosen);
  void show_tree(const PathTree& tree);

 protected:
  void paintEvent(QPaintEvent* event) override;
  void resizeEvent(QResizeEvent* event) override;
  void changeEvent(QEvent* event) override;
  void hideEvent(QHideEvent* event) override;
  void mouseMoveEvent(QMouseEvent* event) override;
  void keyPressEvent(QKeyEvent* event) override;

 private:
  struct Dot {
    int branch;
    bool is_outward;
    qint64 start_ms;
    std::optional<QPointF> at{};
  };

  [[nodiscard]] QRectF field() const;
  [[nodiscard]] QRectF box_of(const PathNode& node) const;
  [[nodiscard]] QRectF end_box(bool is_far) const;
  [[nodiscard]] QPainterPath line_into(const PathNode& node) const;
  [[nodiscard]] QPainterPath line_out_of(const PathNode& leaf) const;
  [[nodiscard]] std::optional<QPointF> place_of(const Dot& dot, qint64 now) const;
  [[nodiscard]] bool leads_to_chosen(int node) const;
  [[nodiscard]] QPixmap layer(void (PathPicture::*paint)(QPainter&) const) const;

  void choose(int node);
  void redraw();
  void launch(const PathTree& next, bool is_outward);
  void advance();
  void trace_routes();
  void paint_lines(QPainter& painter) const;
  void paint_headings(QPainter& painter) const;
  void paint_relay(QPainter& painter, int index) const;
  void paint_end(QPainter& painter, bool is_far) const;
  void paint_nodes(QPainter& painter) const;
  void paint_dots(QPainter& painter) const;

  std::function<void(const PathNode*)> tell_chosen_;
  PathTree tree_;
  PathLayout layout_;
  int chosen_ = -1;
  QSizeF relay_size_;
  // Dots pass over the first layer and under the second. These and the routes are made when first needed.
  QPixmap lines_;
  QPixmap nodes_;
  std::vector<QPolygonF> routes_;
  std::vector<Dot> dots_;
  QElapsedTimer clock_;
  QTimer frames_;
};

}  // namespace spindrift::gui
