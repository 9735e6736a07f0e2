"""Data sets or periods side by side: each one's rate, and how sure it is that one exceeds another."""

from monitor.compare.comparison import Comparison, Difference, Estimate, Summary, compare
from monitor.compare.splitting import split

__all__ = ["Comparison", "Difference", "Estimate", "Summary", "compare", "split"]
