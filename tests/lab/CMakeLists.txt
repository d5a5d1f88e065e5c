add_executable(spindrift-lab-wire wire/main.cpp wire/frame.cpp wire/switch.cpp wire/tap.cpp)
target_link_libraries(spindrift-lab-wire PRIVATE spindrift_options)
spindrift_warnings(spindrift-lab-wire)
