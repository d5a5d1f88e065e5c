#include "gui/widgets/boxes.hpp"

namespace spindrift::gui {
namespace {

QBoxLayout* box_of(QBoxLayout::Direction direction, std::initializer_list<Part> parts, int spacing) {
  auto* box = new QBoxLayout{direction};
  box->setContentsMargins({});
  box->setSpacing(spacing);
  for (const Part& part : parts) {
    if (part.widget != nullptr) {
      box->addWidget(part.widget, part.stretch, part.alignment);
    } else if (part.layout != nullptr) {
      box->addLayout(part.layout, part.stretch);
    } else {
      // Unlike addStretch(), this does not make the layouts around it grow.
      box->addSpacerItem(new QSpacerItem{0, 0});
      box->setStretch(box->count() - 1, part.stretch);
    }
  }
  return box;
}

}  // namespace

Part grown(Part part, int stretch) {
  part.stretch = stretch;
  return part;
}

Part at_top(Part part) {
  part.alignment = Qt::AlignTop;
  return part;
}

QBoxLayout* row(std::initializer_list<Part> parts, int spacing) {
  return box_of(QBoxLayout::LeftToRight, parts, spacing);
}

QBoxLayout* column(std::initializer_list<Part> parts, int spacing) {
  return box_of(QBoxLayout::TopToBottom, parts, spacing);
}

Part captioned(QWidget* first, QWidget* second) { return grown(column({{}, first, second, {}}, 2)); }

QWidget* boxed(QLayout* layout) {
  auto* box = new QWidget;
  box->setLayout(layout);
  return box;
}

QScrollArea* scrolling(QLayout* layout) {
  auto* area = new QScrollArea;
  area->setFrameShape(QFrame::NoFrame);
  area->setFocusPolicy(Qt::NoFocus);
  area->setHorizontalScrollBarPolicy(Qt::ScrollBarAlwaysOff);
  area->setWidgetResizable(true);
  area->setWidget(boxed(layout));
  return area;
}

void remove_all(QLayout* layout) {
  while (const QLayoutItem* item = layout->takeAt(0)) {
    // One of them may be in the middle of a click.
    if (QWidget* widget = item->widget()) {
      widget->hide();
      widget->deleteLater();
    }
    delete item;
  }
}

}  // namespace spindrift::gui
