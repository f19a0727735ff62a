"""Runs and their folders, sweeps, reports and benchmarks."""
