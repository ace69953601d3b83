"""The pytest plugin. It imports little and opens no device until a test asks for `gpu_benchmark`."""

import functools
from collections.abc import Callable, Generator
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pytest

from uvkbench.model.errors import UsageError
from uvkbench.run.options import add_options

if TYPE_CHECKING:
    from uvkbench.model.arrays import Array
    from uvkbench.model.capabilities import Capabilities
    from uvkbench.model.kernel import Kernel
    from uvkbench.run.bridge import Bridge

_REFUSAL = pytest.StashKey[UsageError]()


def _bridge(config: pytest.Config) -> "Bridge":
    from uvkbench.run.bridge import PLUGIN_NAME
    from uvkbench.run.standalone import StandaloneBridge

    if not config.pluginmanager.has_plugin(PLUGIN_NAME):
        config.pluginmanager.register(StandaloneBridge(config), PLUGIN_NAME)
    bridge: Bridge = config.pluginmanager.get_plugin(PLUGIN_NAME)  # type: ignore[assignment]
    return bridge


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
    if "uvk_case" in metafunc.fixturenames and _REFUSAL not in metafunc.config.stash:
        if hasattr(metafunc.config, "workerinput"):
            pytest.fail("GPU benchmarks cannot share a device: run them without pytest-xdist", pytrace=False)
        try:
            _bridge(metafunc.config).parametrize(metafunc)
        except UsageError as error:
            # Raised here, it would be shown with a traceback for each file.
            metafunc.config.stash[_REFUSAL] = error


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(config: pytest.Config) -> None:
    if _REFUSAL in config.stash:
        pytest.exit(str(config.stash[_REFUSAL]), returncode=2)


@pytest.fixture
def uvk_case(request: pytest.FixtureRequest) -> dict[str, Any]:
    """The device's name and every axis of this case."""
    return dict(request.param)


@pytest.fixture
def gpu_benchmark(request: pytest.FixtureRequest, benchmark: object, uvk_case: object) -> Callable[["Kernel"], None]:
    """Call it once with a Kernel, to check and time that on the device."""
    return functools.partial(_bridge(request.config).measure, request.node)


@pytest.fixture
def gpu_capabilities(request: pytest.FixtureRequest, uvk_case: object) -> "Capabilities":
    """What the case's device can do."""
    return _bridge(request.config).case_of(request.node).target.capabilities


@pytest.fixture
def gpu_input(request: pytest.FixtureRequest, uvk_case: object) -> "Array":
    """The array of `--input`, or else random data shaped by the axes `rows`, `n` and `dtype`."""
    bridge = _bridge(request.config)
    return bridge.plan.array(bridge.case_of(request.node).axes)
