#pragma once

#include "gui/screens/screen.hpp"

namespace spindrift::gui {

void choose_exit(QWidget* parent, const Desk& desk);

}  // namespace spindrift::gui
