#pragma once

#include <QWidget>

namespace spindrift::gui {

// Black on white in either theme, which is what cameras expect. Blank if the text is too long for a code.
QWidget* qr_code(const QString& text, int size);

}  // namespace spindrift::gui
