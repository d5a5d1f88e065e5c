#pragma once

namespace spindrift {

// Confines every thread, for good, to the system calls that a running relay needs. Starting a program or
// tracing a process kills it. Any other call fails as if the kernel lacked it, so that a library which tries
// something new can fall back.
void filter_system_calls(bool is_exit = false);

}  // namespace spindrift
