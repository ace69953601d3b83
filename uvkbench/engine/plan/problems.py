"""The order of a run: problem by problem, with all the devices that share a processor taken together."""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Sequence

from uvkbench.engine.plan.cases import Case


def by_problem(cases: Iterable[Case]) -> list[list[Case]]:
    """Group the cases that take turns in the same rounds. Each group is in the order in which it is verified."""
    processors: dict[Hashable, dict[Hashable, list[Case]]] = defaultdict(lambda: defaultdict(list))
    for case in cases:
        target = case.target
        processor = (target.host.machine,) if target.capabilities.is_software else target.name
        processors[processor][case.benchmark.name, *case.problem.items()].append(case)
    return [_in_step(problem) for problems in processors.values() for problem in problems.values()]


def _in_step(cases: Sequence[Case]) -> list[Case]:
    """Order the cases so that the devices alternate, and each heat has some cases of each.

    A case with a value that no earlier one has on some axis comes first. So if any case needs the direct back end, that
    shows before Kompute has timed the others.
    """
    seen: dict[str, set[Hashable]] = defaultdict(set)
    counts: dict[Hashable, int] = defaultdict(int)
    places = {}
    for case in cases:
        device, values = case.target.name, case.configuration.items()
        is_familiar = values <= seen[device]
        seen[device] |= values
        counts[device, is_familiar] += 1
        places[case] = is_familiar, counts[device, is_familiar]
    return sorted(cases, key=places.__getitem__)
