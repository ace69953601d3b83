"""The pytest plugin. It imports little and opens no device until a test asks for `gpu_benchmark`."""

import functools
from collections.abc import Callable, Generator
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pytest

from uvkbench.engine.plan.settings import add_options
from uvkbench.model.errors import UsageError

if TYPE_CHECKING:
    from uvkbench.engine.plan.cases import Case
    from uvkbench.model.arrays import Array
    from uvkbench.model.capabilities import Capabilities
    from uvkbench.plugin.source import PytestSource

_BAD_USAGE = pytest.StashKey[UsageError]()


def _source(config: pytest.Config) -> "PytestSource":
    """Return the source of cases that a uvkbench command has registered, or else make one for plain pytest."""
    from uvkbench.plugin.source import PLUGIN_NAME

    if not config.pluginmanager.has_plugin(PLUGIN_NAME):
        from uvkbench.plugin.standalone import Standalone

        config.pluginmanager.register(Standalone(config), PLUGIN_NAME)
    source: PytestSource = config.pluginmanager.get_plugin(PLUGIN_NAME)  # type: ignore[assignment]
    return source


def _case(request: pytest.FixtureRequest) -> "Case":
    case = _source(request.config).case_of(request.node)
    assert case
    return case


def pytest_addoption(parser: pytest.Parser) -> None:
    add_options(parser.getgroup("uvkbench", "GPU benchmarks").addoption, prefix="uvk-")


@pytest.hookimpl(wrapper=True)
def pytest_collect_file(file_path: Path, parent: pytest.Collector) -> Generator[None, list[Any], list[Any]]:
    """A bare `pytest` finds our bench_*.py files too, and leaves other projects' files of that name alone."""
    collectors = yield
    if not collectors and file_path.match("bench_*.py") and b"gpu_benchmark" in file_path.read_bytes():
        return [pytest.Module.from_parent(parent, path=file_path)]
    return collectors


@pytest.hookimpl(trylast=True)
def pytest_generate_tests(metafunc: pytest.Metafunc) -> None:
    if "uvk_case" in metafunc.fixturenames and _BAD_USAGE not in metafunc.config.stash:
        if hasattr(metafunc.config, "workerinput"):
            pytest.fail("GPU benchmarks cannot share a device: run them without pytest-xdist", pytrace=False)
        try:
            _source(metafunc.config).parametrize(metafunc)
        except UsageError as error:
            # Raised here, it would be shown with a traceback for each file.
            metafunc.config.stash[_BAD_USAGE] = error


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(config: pytest.Config) -> None:
    if _BAD_USAGE in config.stash:
        pytest.exit(str(config.stash[_BAD_USAGE]), returncode=2)


@pytest.fixture
def uvk_case(request: pytest.FixtureRequest) -> dict[str, Any]:
    """The device's name and every axis of this case."""
    return dict(request.param)


@pytest.fixture
def gpu_benchmark(request: pytest.FixtureRequest, benchmark: object, uvk_case: object) -> Callable[..., None]:
    """Call this once with a Kernel, or with a family and its arrays.

    The kernel is checked in the call, and timed later.
    """
    return functools.partial(_source(request.config).hand_over, request.node)


@pytest.fixture
def gpu_capabilities(request: pytest.FixtureRequest, uvk_case: object) -> "Capabilities":
    """The `Capabilities` of the case's device: its limits, features and subgroup sizes."""
    return _case(request).target.capabilities


@pytest.fixture
def gpu_input(request: pytest.FixtureRequest, uvk_case: object) -> "Array":
    """The array of `--input`, or else random data shaped by the axes `rows`, `n` and `dtype`."""
    return _source(request.config).plan.array(_case(request))
