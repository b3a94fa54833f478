"""Benchmarks and labelled files as datasets with the columns `id`, `text` and `tuples`."""
