"""`uvkbench run` without its page and closing text. Those are slow to make, and most tests read neither."""

import harness

from uvkbench.cli import run as command


def _finish_run(record):
    with record.closing():
        return ""


def skip_the_summary(monkeypatch=None):
    """Give it as `prepare` for a process of its own, or call it with `monkeypatch` for this one."""
    (monkeypatch.setattr if monkeypatch else setattr)(command, "finish_run", _finish_run)


def cli(*arguments, **options):
    return harness.cli(*arguments, prepare=skip_the_summary, **options)
