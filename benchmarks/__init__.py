"""Benchmarks. Run each part from the repository's root, as `python -m benchmarks.<part>`."""
