"""A study's report: one HTML page that holds everything, and its tables and figures as files."""

from jaxfs.studies.report.page import write_report

__all__ = ["write_report"]
