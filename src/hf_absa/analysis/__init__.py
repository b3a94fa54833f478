"""Predict the tuples of a file of reviews, and write them. `hf_absa.analysis.report` builds reports from the output."""

from hf_absa.analysis.job import analyze_file
from hf_absa.errors import InputError
from hf_absa.io.reviews import ReviewFile
from hf_absa.io.rows import Row
from hf_absa.io.tables import open_table, read_rows
from hf_absa.report.highlighting import highlight
from hf_absa.report.summary import Summary

__all__ = ["InputError", "ReviewFile", "Row", "Summary", "analyze_file", "highlight", "open_table", "read_rows"]
