add_executable(spindrift-lab-wire wire/main.cpp wire/frame.cpp wire/switch.cpp wire/tap.cpp)
target_link_libraries(spindrift-lab-wire PRIVATE spindrift_options)
spindrift_warnings(spindrift-lab-wire)

add_executable(spindrift-lab-load load/main.cpp load/jobs.cpp)
target_link_libraries(spindrift-lab-load PRIVATE spindrift_daemon_support)
spindrift_warnings(spindrift-lab-load)
