"""The public names of the ranking, for programs that read results."""

from uvkbench.analysis.ranking import portable_picks, rank, subgroup_gains

__all__ = ["portable_picks", "rank", "subgroup_gains"]
