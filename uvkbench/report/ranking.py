"""The public names of the ranking, for programs that read results."""

from uvkbench.analysis.portable import portable_picks
from uvkbench.analysis.ranking import rank

__all__ = ["portable_picks", "rank"]
