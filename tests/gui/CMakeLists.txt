find_package(Qt6 REQUIRED COMPONENTS Test)

spindrift_test(gui model spindrift_gui_model)

add_executable(spindrift-gui-driver driver/main.cpp)
target_link_libraries(spindrift-gui-driver PRIVATE spindrift_gui_window Qt6::Test)
target_compile_options(spindrift-gui-driver PRIVATE -O0)
spindrift_warnings(spindrift-gui-driver)
