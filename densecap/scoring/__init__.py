"""Scores of captions and proposals, equal to those of the public evaluators."""

from densecap.scoring.evaluation import compare, score
from densecap.scoring.report import Comparison, Coverage, Difference, Report
from densecap.scoring.reward import Reward

__all__ = ["Comparison", "Coverage", "Difference", "Report", "Reward", "compare", "score"]
