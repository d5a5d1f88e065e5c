#pragma once

namespace spindrift::gui {

// The whole of `spindrift-gui`. It lies in the library, where Qt's headers have been paid for.
[[noreturn]] void run_from_command_line(int argc, char** argv);

}  // namespace spindrift::gui
