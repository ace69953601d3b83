"""What is known of one kernel on one device before it is timed. All of it is plain data, and can be pickled."""

from collections.abc import Sequence
from dataclasses import dataclass

from uvkbench.engine.binding.work import Work
from uvkbench.engine.checking.edge_cases import Passed
from uvkbench.engine.checking.verify import Known
from uvkbench.engine.running.compiled import Compiled
from uvkbench.engine.running.widths import Width
from uvkbench.model.status import Flag


@dataclass(frozen=True)
class Conditions:
    """How a kernel is measured."""

    timer: str = "timestamp"
    clocks: str = "hold"
    cache: str = "hot"
    subgroup_size: int | None = None
    passes: bool = False


@dataclass(frozen=True)
class Seal:
    """What verification showed, so that later runs can be checked without the user's functions."""

    known: Sequence[Known]
    edge_cases: Sequence[Passed]
    checked_runs: int
    run_seconds: float
    has_metrics: bool


@dataclass(eq=False)
class Trial:
    """One kernel on one device. The stages fill it in, so a trial that fails keeps what was learnt until then.

    It can be timed once it has a `seal`. `backend` may be "auto" until there is `work`. `error` is whatever ended the
    trial, as `failure.plain` gives it. `runs` is how often the kernel had run by the end of its race.
    """

    conditions: Conditions
    backend: str
    gives_up: str = ""
    work: Work | None = None
    width: Width | None = None
    compiled: Sequence[Compiled] = ()
    flags: frozenset[Flag] = frozenset()
    seal: Seal | None = None
    runs: int = 0
    error: BaseException | None = None

    @property
    def has_passes(self) -> bool:
        """Whether its result gives each pass a time. The pipeline timer times compiling, so it has no passes."""
        return self.conditions.passes and self.conditions.timer != "pipeline"

    @property
    def is_timed_by_pass(self) -> bool:
        """Whether the passes need runs of their own. A kernel's only pass is simply given the kernel's time."""
        return self.has_passes and self.work is not None and len(self.work.job.steps) > 1

    @property
    def inputs(self) -> dict[str, int]:
        """The size of each input that it keeps in the host's memory. Trials share those that have the same key."""
        works = [self.work, *(edge_case.work for edge_case in self.seal.edge_cases)] if self.seal else [self.work]
        return {buffer.key: buffer.size for work in works if work for buffer in work.contents}
