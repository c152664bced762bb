"""Self-contained HTML reports."""

from urnbox.report.bayesian import analysis_report
from urnbox.report.likelihood import mle_report

__all__ = ["analysis_report", "mle_report"]
