"""How a scenario is written down.

    check = Check("daemon-memlock-low")

    @check.critical(memlock=64 * KIB, says="LimitMEMLOCK")
    @check.quiet(memlock=UNLIMITED)
    def slurmd(node, memlock): ...

Each decorator is one test. Keywords other than EXPECTATIONS go to the function. The verdict is the
whole list of findings: any other check that rightly fires must be named in `also`.

A function that yields is played under a running agent, which starts at the first `yield`. At each one
the node's clock moves on by the seconds yielded, and the agent takes a sample.
"""

from __future__ import annotations

import dataclasses
import functools
import inspect
from typing import Any, Callable, Mapping


@dataclasses.dataclass
class Scenario:
    name: str
    check: str
    severity: str | None
    build: Callable[..., Any]
    over_time: bool
    says: str | tuple[str, ...] = ()  # text in the finding
    subject: str | None = None
    cause: str | None = None
    also: Mapping[str, str] = dataclasses.field(default_factory=dict)
    shape: Mapping[str, Any] = dataclasses.field(default_factory=dict)  # Node's options

    @property
    def verdict(self) -> dict[str, str]:
        return {**self.also, **({self.check: self.severity} if self.severity else {})}

    @property
    def phrases(self) -> tuple[str, ...]:
        return (self.says,) if isinstance(self.says, str) else self.says


EXPECTATIONS = ("says", "subject", "cause", "also", "shape")
SCENARIOS: list[Scenario] = []


class Check:
    def __init__(self, check_id: str):
        self.id = check_id
        self.quiet, self.info, self.warning, self.critical = (
            functools.partial(self._expect, severity) for severity in (None, "info", "warning", "critical"))

    def _expect(self, severity: str | None, **options: Any) -> Callable[[Callable], Callable]:
        arguments = {name: options.pop(name) for name in list(options) if name not in EXPECTATIONS}

        def register(build: Callable) -> Callable:
            details = ",".join(f"{name}={getattr(value, '__name__', value)}"
                               for name, value in arguments.items())
            name = f"{self.id}-{severity or 'quiet'}-{build.__name__}({details})"
            SCENARIOS.append(Scenario(name, self.id, severity, functools.partial(build, **arguments),
                                      inspect.isgeneratorfunction(build), **options))
            return build

        return register
