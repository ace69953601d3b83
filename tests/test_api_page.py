"""docs/api.md, and the docstrings that it is made from."""

import importlib.util
import re

import pytest

import uvkbench
from uvkbench.model import paths


@pytest.fixture(scope="module")
def script():
    spec = importlib.util.spec_from_file_location("api_page", paths.ROOT / "scripts/api_page.py")
    spec.loader.exec_module(module := importlib.util.module_from_spec(spec))
    return module


def test_the_page_is_up_to_date(script):
    assert script.main(["--check"]) == 0, "run `python scripts/api_page.py`"


def test_a_stale_page_fails_the_check_until_it_is_written_again(script, tmp_path, monkeypatch):
    monkeypatch.setattr(script, "PAGE", page := tmp_path / "api.md")
    page.write_text("stale")
    assert script.main(["--check"]) == 1 and page.read_text() == "stale"
    assert script.main([]) == script.main(["--check"]) == 0
    assert not re.search(rf" at 0x|{re.escape(str(paths.ROOT))}/", page.read_text(encoding="utf-8"))


def test_every_export_is_on_the_page_once(script):
    assert sorted(" ".join(script.SECTIONS.values()).split()) == sorted(uvkbench.__all__)


def test_every_export_has_a_docstring_that_names_its_parameters_and_fields(script):
    faults = []
    for name in uvkbench.__all__:
        for entry in [script.entry(name), *script.members(name)]:
            label = name if entry.name == name else f"{name}.{entry.name}"
            faults += [] if entry.docstring else [f"{label} has no docstring"]
            named = re.findall(r"`\**(\w+)", entry.docstring)
            faults += [f"the docstring of {label} does not name `{part}`" for part in entry.parts if part not in named]
    assert not faults
