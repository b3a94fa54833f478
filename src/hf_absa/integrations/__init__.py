"""Tuples as columns of pandas and Spark DataFrames and of `datasets` tables."""
