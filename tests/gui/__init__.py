"""Tests of the desktop app, and what the lab and the benchmarks need to run it."""
