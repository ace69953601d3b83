"""The self-test's findings as a file for a bug report, which names no user, machine or phone."""

import getpass
import json
import platform
import re
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from uvkbench.engine.policies.self_test.finding import SelfTest
from uvkbench.engine.recording.manifest import describe_device, versions

# A folder's name may have spaces in it.
_PATH = re.compile(r"""(?<![\w%])(?:[A-Za-z]:[/\\]|\\\\|~?/)(?:[^/\\'"():;,]*[/\\])*[^\s'"()]*""")


def as_json(tested: Sequence[SelfTest]) -> str:
    host = {"system": platform.system(), "processor": platform.machine()}
    devices = list(map(_device, tested))
    return json.dumps({"self_test": devices, "host": host, "versions": versions()}, indent=1) + "\n"


def _device(test: SelfTest) -> dict[str, Any]:
    target = test.target
    fields = describe_device(target.capabilities)
    del fields["identity"]
    fields["name"] = target.name.removesuffix(f" @ {target.host.name}")
    fields["phone"] = {name: value for name, value in target.capabilities.phone if name != "serial"}
    checks = [
        {
            "name": assumption.name,
            "claim": assumption.claim,
            "if_false": assumption.if_false,
            "outcome": finding.outcome.value,
            "detail": _anonymous(finding.detail, test),
            "figures": dict(finding.figures),
        }
        for assumption, finding in test.findings
    ]
    return {"device": fields, "passed": test.has_passed, "checks": checks}


def _anonymous(text: str, test: SelfTest) -> str:
    """Remove paths and the names of users and machines. The text may quote a driver or ssh, which print any."""
    names = {value for value in vars(test.target.host).values() if isinstance(value, str)}
    names |= {test.target.host.name, platform.node()}
    names |= {name.split(".")[0] for name in names if name[:1].isalpha()}
    # For a user without a name, the exception depends on the system and the version of Python.
    with suppress(KeyError, OSError, ImportError):
        names.add(getpass.getuser())
    known = "|".join(map(re.escape, sorted(filter(None, names), key=len, reverse=True)))
    text = _PATH.sub("<path>", text)
    return re.sub(rf"(?<!\w)(?:{known})(?!\w)", "<name>", text, flags=re.IGNORECASE) if known else text
