#pragma once

#include <QString>

namespace spindrift::gui {

struct AppOptions {
  QString socket_path;
  bool starts_in_tray = false;
};

// Runs the window, the tray icon and the notifications until the user quits. It needs a QApplication.
int run_app(const AppOptions& options);

}  // namespace spindrift::gui
