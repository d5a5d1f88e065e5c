#include "gui/shell/command_line.hpp"

int main(int argc, char** argv) { spindrift::gui::run_from_command_line(argc, argv); }
