#pragma once

#include <QBoxLayout>
#include <QScrollArea>

#include "gui/widgets/theme.hpp"

// Layouts written as nested lists.
namespace spindrift::gui {

// A widget, a layout or, with neither, empty space that takes what is left.
struct Part {
  Part() : stretch{1} {}
  Part(QWidget* part) : widget{part} {}
  Part(QLayout* part) : layout{part} {}

  QWidget* widget = nullptr;
  QLayout* layout = nullptr;
  int stretch = 0;
  Qt::Alignment alignment;
};

Part grown(Part part, int stretch = 1);
Part at_top(Part part);

QBoxLayout* row(std::initializer_list<Part> parts, int spacing = kNear);
QBoxLayout* column(std::initializer_list<Part> parts, int spacing = kNear);
// A line and its note, which keep together in the middle of a row and take its spare width.
Part captioned(QWidget* first, QWidget* second);
// So that a layout can be hidden as a whole.
QWidget* boxed(QLayout* layout);
QScrollArea* scrolling(QLayout* layout);
void remove_all(QLayout* layout);

}  // namespace spindrift::gui
