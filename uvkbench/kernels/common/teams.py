"""A team is a few neighbouring lanes of a subgroup that share one short row. See shaders/include/team.glsl."""

from dataclasses import dataclass

from uvkbench import IllegalAxis, ceil_div, require_at_most, require_positive
from uvkbench.kernels.common.groups import spread
from uvkbench.kernels.common.tiles import power_of_two, power_of_two_above

TEAM_DESCRIPTION = "`team_size` neighbouring lanes per row, which exchange values by shuffles and need no barrier"
# No subgroup is wider.
_MAX_SIZE = 128


@dataclass(frozen=True)
class Teams:
    """Each workgroup holds as many whole teams as fit. A team that would not fit is halved until it does."""

    team_size: int
    local_size: int

    def __post_init__(self) -> None:
        require_positive(team_size=self.team_size, local_size=self.local_size)
        require_at_most(_MAX_SIZE, team_size=self.team_size)
        if self.team_size != power_of_two_above(self.team_size):
            raise IllegalAxis(f"team_size must be a power of two, not {self.team_size}")

    @property
    def size(self) -> int:
        return power_of_two(self.team_size, 1, int(self.local_size))

    def groups(self, rows: int) -> tuple[int, int]:
        return spread(ceil_div(rows, self.local_size // self.size))
