"""Readers of labelled data, with one module for each format."""
