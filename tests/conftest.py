import gc
import os
import shutil
import signal
from contextlib import ExitStack

import harness
import pytest
from hypothesis import HealthCheck, settings

import uvkbench
from uvkbench.model import paths

settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, max_examples=12, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")

# A background job inherits an ignored SIGINT, and would pass that on to the commands that tests interrupt.
signal.signal(signal.SIGINT, signal.default_int_handler)

# A test that names no device would otherwise run on the machine's GPU, if it has one.
os.environ.update(harness.system_lavapipe())

# LLVM's optimiser takes a quarter of lavapipe's time in these tests, whose kernels are small.
os.environ.setdefault("GALLIVM_PERF", "nopt")

# At Python's own threshold, collecting garbage takes 4% of the tests' time.
gc.set_threshold(50_000)

SLANG = harness.FORGE.parent / "slang"

# The last stands for lavapipe16 too, which tests can still ask for by name.
DRIVERS = ["lavapipe4", "lavapipe8", "swiftshader", "reports32runs16"]


def pytest_collection_modifyitems(items):
    """A background test starts first. It keeps one worker, and uses the time in which the others' tests wait."""
    items.sort(key=lambda item: not item.get_closest_marker("background"))


def pytest_collection_finish():
    """The modules and the tests last to the end, and every full collection of garbage would go through them."""
    gc.freeze()


@pytest.fixture(scope="session")
def validation_log(tmp_path_factory):
    return tmp_path_factory.mktemp("validation") / "worker.log"


@pytest.fixture(scope="session")
def open_driver(validation_log):
    """Each driver is opened once. lavapipe8 runs under the validation layer. Any other name is a selector."""
    recipes = {
        "lavapipe4": lambda: ("lavapipe:4", {}),
        "lavapipe8": lambda: ("lavapipe:8", harness.validation(validation_log)),
        "lavapipe16": lambda: ("lavapipe:16", {}),
        "swiftshader": lambda: ("swiftshader", harness.swiftshader()),
        "reports32runs16": lambda: ("lavapipe", harness.new_lavapipe(1024)),
        "new_lavapipe": lambda: ("lavapipe", harness.new_lavapipe(256)),
    }
    opened = {}

    def get(name):
        if name not in opened:
            selector, environment = recipes[name]() if name in recipes else (name, {})
            opened[name] = uvkbench.open_device(selector, timeout=120, environment=environment)
        return opened[name]

    yield get
    for device in opened.values():
        device.close()
    assert_validation_clean(validation_log)


def assert_validation_clean(log):
    messages = harness.validation_messages(log)
    log.write_text("")
    # test_quick_preset.py holds the direct back end alone to no message at all.
    assert not [message for message in messages if not harness.is_komputes_own(message)]


@pytest.fixture
def driver(open_driver, validation_log):
    """Opens a driver by name, and fails the test if the validation layer complains."""
    yield open_driver
    assert_validation_clean(validation_log)


@pytest.fixture(params=DRIVERS)
def device(request, driver):
    """Every test driver in turn."""
    return driver(request.param)


@pytest.fixture
def lavapipe(driver):
    return driver("lavapipe8")


@pytest.fixture
def new_glslang(monkeypatch):
    compiler = harness.FORGE / "bin/glslang"
    harness.require(compiler.exists(), "conda-forge's glslang (scripts/install-test-extras.sh)")
    monkeypatch.setenv("UVKBENCH_GLSLANG", str(compiler))


@pytest.fixture
def slangpy(monkeypatch):
    """Slang's Python package, with no slangc on the PATH."""
    harness.require((SLANG / "slangpy").is_dir(), "slangpy (scripts/install-test-extras.sh)")
    monkeypatch.syspath_prepend(SLANG)
    folders = [folder for folder in os.get_exec_path() if not shutil.which("slangc", path=folder)]
    monkeypatch.setenv("PATH", os.pathsep.join(folders))


@pytest.fixture
def slangc(monkeypatch):
    """This build has no optimiser, so it needs -O0."""
    folder = SLANG / "slangtorch/bin"
    harness.require((folder / "slangc").exists(), "slangc (scripts/install-test-extras.sh)")
    monkeypatch.setenv("PATH", str(folder), prepend=os.pathsep)


@pytest.fixture(scope="session")
def copy_of_shaders(tmp_path_factory):
    """One for all tests, since the emulator's shaders are compiled again for each path that they lie at."""
    return shutil.copytree(paths.SHADERS, tmp_path_factory.mktemp("mutated") / "shaders")


@pytest.fixture
def mutate(copy_of_shaders, monkeypatch):
    """Replace text in a copy of the built-in shaders, which kernels built afterwards use."""
    monkeypatch.setattr(paths, "SHADERS", copy_of_shaders)
    with ExitStack() as undo:

        def replace(name, old, new):
            text = (path := copy_of_shaders / name).read_text()
            assert old in text
            undo.callback(path.write_text, text)
            path.write_text(text.replace(old, new))

        yield replace
