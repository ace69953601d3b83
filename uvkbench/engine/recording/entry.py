"""All that is recorded of one case, as plain data that can pass between processes."""

import hashlib
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from uvkbench.engine.even_sizes import even_size
from uvkbench.engine.plan.cases import Case, Plan
from uvkbench.engine.race.finish import Timing
from uvkbench.engine.result import Result, Subject, result_of
from uvkbench.engine.source import Source
from uvkbench.engine.trial import Trial
from uvkbench.results.passes import PassTime
from uvkbench.results.schema import Row


@dataclass(frozen=True)
class Entry:
    row: Row
    # pytest-benchmark's record of the case, with its samples.
    samples: Mapping[str, Any] | None
    # What `even_sizes.even_size` gives for the case, or None if the case was not timed.
    even_size: int | None
    passes: Sequence[PassTime] = ()
    # The name of its wrong output, which has been given to `Recorder.save`.
    wrong_output: str | None = None


def race_id(yardstick: Case) -> str:
    """Return the `race_id` of the rows whose ratios were taken to this case. It is unique within a run."""
    return f"r{hashlib.sha256(yardstick.key.encode()).hexdigest()[:10]}"


@dataclass(frozen=True)
class Entries:
    """Makes the results and entries of one run. `defaults` are the cases whose rows get `is_default`."""

    plan: Plan
    source: Source
    run_id: str
    defaults: Collection[Case]

    def result(self, case: Case, trial: Trial, timing: Timing | None = None, yardstick: Case | None = None) -> Result:
        sweep = case.benchmark.sweep
        notes = {
            "run_id": self.run_id,
            "label": self.plan.settings.label,
            "input": self.plan.input.identity if self.plan.input else None,
            "variant_note": sweep.descriptions.get(str(case.axes.get("variant"))),
            "gives_up": trial.gives_up or None,
            "is_default": int(case in self.defaults),
            "is_family_default": 1 if case.is_family_default else None,
            "race_id": race_id(yardstick) if yardstick and timing and "race_low" in timing.figures else None,
        }
        subject = Subject(case.benchmark.name, case.axes, case.tunable, notes)
        return result_of(subject, case.target.capabilities, trial, timing)

    def entry(self, case: Case, trial: Trial, result: Result) -> Entry:
        """Call it once for a case, since it hands the samples to pytest-benchmark."""
        size, wrong = even_size(case, trial) if result.samples_us else None, result.wrong_output
        return Entry(result.row, self.source.publish(case, result), size, result.pass_times, wrong and wrong.name)
