"""Benchmarks and fault runs, which go through the command line as users do."""
