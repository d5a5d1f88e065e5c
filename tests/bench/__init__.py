"""Benchmarks of Spindrift beside Tor, run in the lab by `./dev bench`."""
