"""One captured dispatch, as the variables and bindings that its benchmark will have."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from enum import Enum
from typing import NamedTuple

from uvkbench.device.capture.spool import Resource, Sample, Shader
from uvkbench.engine.policies.draft.text import Variables
from uvkbench.model.arrays import Array
from uvkbench.shader.entry import EntryPoint
from uvkbench.shader.interface import Declaration, Interface, Place


class NotCaptured(Exception):
    """No benchmark would do what the program did. The message says why."""


class Repeats(Enum):
    """How an output came out when its dispatch was run again on the same device. The value is the user's note."""

    EXACTLY = ""
    WITHIN_TOLERANCE = "does not repeat bit for bit, but stays within its tolerance"
    IN_ANY_ORDER = "does not repeat in order, so its values are compared once sorted"
    NEVER = "does not repeat on the same device, so it is not checked"
    OTHERWISE = "does not repeat the program's result on the same device, so its rows will be `wrong`"


@dataclass(eq=False)
class Held:
    """One array of the benchmark, with its contents before and after the dispatch. With an `after` it is an Output.

    before: for an Output, its `initial`, or None if it needs none.
    is_read: whether the shader may read its initial contents.
    is_normalised: whether its integers stand for fractions.
    least_size: the fewest elements that it may be cut down to, or None if the shader could notice a cut.
    """

    variable: str
    remark: str
    before: Array | None
    after: Array | None = None
    is_read: bool = True
    is_normalised: bool = False
    least_size: int | None = None
    repeats: Repeats = Repeats.EXACTLY
    rtol: float = 0
    atol: float = 0


class Use(NamedTuple):
    """One descriptor: the declarations through which the shader reaches it, and what it showed."""

    aliases: list[Declaration]
    element: int
    resource: Resource

    @property
    def first(self) -> Declaration:
        return self.aliases[0]

    @property
    def label(self) -> str:
        return self.first.label + f"[{self.element}]" * self.first.is_array

    @property
    def name(self) -> str:
        """The words from which its variable is named."""
        first = self.first
        members = [one.name for one in first.block.type.members if isinstance(one.name, str)] if first.block else []
        name = first.name or (members[0] if len(members) == 1 else first.block_name)
        return (name or f"binding {first.place[0] or ''} {first.place[1]}") + f" {self.element}" * first.is_array

    @property
    def writers(self) -> list[Declaration]:
        return [one for one in self.aliases if one.written & {None, self.element}]

    @property
    def is_read(self) -> bool:
        """Sampling does not count as a declaration's `read`."""
        return not self.writers or any(one.read for one in self.aliases)


@dataclass(eq=False)
class Replica:
    """`bound` has a Python expression for each descriptor, made of the variables in `held` and `textures`."""

    shader: Shader
    sample: Sample
    entry: EntryPoint
    declared: Interface
    parameters: dict[int, str]
    variables: Variables
    held: list[Held] = field(default_factory=list)
    textures: dict[str, str] = field(default_factory=dict)
    bound: dict[tuple[Place, int], str] = field(default_factory=dict)
    # What its user should know.
    notes: list[str] = field(default_factory=list)

    @property
    def outputs(self) -> list[Held]:
        return [one for one in self.held if one.after is not None]

    def hold(self, name: str, remark: str, before: Array, after: Array | None = None, is_read: bool = True) -> Held:
        self.held.append(Held(self.variables.take(name), remark, before, after, is_read))
        return self.held[-1]

    def bind(self, use: Use, source: str) -> None:
        self.bound[use.first.place, use.element] = source

    def uses(self) -> Iterator[Use]:
        resources = self.sample.resources
        for place, aliases in self.declared.bindings.items():
            if not (
                used := sorted(
                    (one for one in aliases if one.used), key=lambda one: (not one.written, one.kind == "SAMPLER")
                )
            ):
                continue
            last = max((element for *where, element in resources if tuple(where) == place), default=0)
            for element in range(max(one.count or last + 1 for one in used)):
                if not (resource := resources.get((*place, element))):
                    raise NotCaptured(f"{used[0].label} has a descriptor that is null, or that was never set")
                if resource.after is None and Use(used, element, resource).writers:
                    raise NotCaptured(f"it writes {used[0].label}, whose descriptor is of a kind that is only read")
                yield Use(used, element, resource)
