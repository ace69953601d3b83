import numpy as np
import pytest
from report_samples import frame_of, row

from uvkbench.report.ranking import rank

NOISY = "too noisy to tell"
CPU = {"device_type": "cpu"}
NO_INTERVAL = {"ci_low_us": None, "ci_high_us": None, "samples": 3}


@pytest.mark.parametrize(
    ("first", "second", "verdicts"),
    [
        (row(100), row(103), ["best", "slower"]),
        (row(100, 0), row(100.8, 0), ["tied", "tied"]),
        (row(3, 0, empty_dispatch_us=2), row(3.15, 0, empty_dispatch_us=2), ["tied", "tied"]),
        (row(100, 0.2), row(130, 0.2), [NOISY, NOISY]),
        (row(100, samples=5), row(119, samples=5), [NOISY, NOISY]),
        (row(100, samples=6), row(119, samples=6), ["best", "slower"]),
        (row(100, **NO_INTERVAL), row(119, **NO_INTERVAL), [NOISY, NOISY]),
        (row(100, **NO_INTERVAL), row(8800, **NO_INTERVAL), ["best", "slower"]),
        (row(100), row(8800, min_us=101, **NO_INTERVAL), [NOISY, NOISY]),
        (row(100, **CPU), row(190, **CPU), [NOISY, NOISY]),
        (row(100, 0.05, **CPU), row(300, 0.05, **CPU), ["best", "slower"]),
        (row(100), row(900, flags="shared-gpu"), [NOISY, NOISY]),
        (row(100, flags="shared-gpu"), row(110), ["best", "slower"]),
        (row(1, flags="below-floor"), row(2, flags="below-floor"), [NOISY, NOISY]),
        (row(100), row(status="wrong"), ["alone", "untimed"]),
        *(
            (row(1, flags=flag), row(100), ["unproven", "alone"])
            for flag in ("unverified", "loose-tolerance", "screened")
        ),
    ],
)
def test_a_winner_is_named_only_when_the_evidence_separates_it(tmp_path, first, second, verdicts):
    cases = rank(frame_of(tmp_path, [first, {**second, "local_size": 128}]))
    assert cases["verdict"].tolist() == verdicts
    assert cases["contends"].tolist() == [verdict in ("best", "tied", NOISY, "alone") for verdict in verdicts]
    assert not cases["best"][cases["verdict"] == "unproven"].any()


def test_an_undisturbed_run_of_a_case_outweighs_those_that_shared_the_gpu(tmp_path):
    shared = [row(time, flags="shared-gpu", run_id=str(time)) for time in (200, 210)]
    cases = rank(frame_of(tmp_path, [*shared, row(100), row(150, local_size=128)]))
    assert cases[["median_us", "verdict"]].to_numpy().tolist() == [[100, "best"], [150, "slower"]]


def test_more_noise_never_separates_two_cases(tmp_path):
    random = np.random.default_rng(0)
    times, spreads = random.lognormal(4, 0.3, (200, 2)), random.uniform(0, 0.2, (200, 2))

    def separated(factor):
        rows = [row(time, spreads[at] * factor, n=at[0], local_size=at[1]) for at, time in np.ndenumerate(times)]
        return set(rank(frame_of(tmp_path, rows)).query("verdict == 'best'")["n"])

    assert set() < separated(3) < separated(1) < separated(0)
