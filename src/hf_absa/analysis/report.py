"""The documented import path of the report API."""

from hf_absa.report.files import ReportFile, load_report
from hf_absa.report.tables import Report

__all__ = ["Report", "ReportFile", "load_report"]
