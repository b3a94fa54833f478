"""Readers and writers of tables, with one module for each format."""
