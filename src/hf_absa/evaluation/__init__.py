"""Scoring and comparison of models on labelled data."""
