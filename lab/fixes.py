"""Follows the fix of a finding as a person would: by pasting its indented lines."""

from typing import Any

from lab.node import Node

LAUNCHERS = ("mpirun ", "srun ")


def pasted(finding: dict[str, Any]) -> list[str]:
    lines = [line[2:] for line in finding["fix"].splitlines() if line.startswith("  ")]
    assert lines, f"nothing to paste in: {finding['fix']}"
    return lines


def apply_as_root(node: Node, finding: dict[str, Any]) -> None:
    node.run("\n".join(pasted(finding)))


def amended(script: str, finding: dict[str, Any]) -> str:
    """A job script whose last line launches $GATHER, with the fix's options on that line, and the fix's
    other lines before it."""
    *preamble, launch = script.splitlines()
    for line in pasted(finding):
        if not line.startswith(LAUNCHERS):
            preamble.append(line)
        elif line.split()[0] == launch.split()[0]:
            options = line.split(maxsplit=1)[1].removesuffix("...")
            launch = launch.replace("$GATHER", f"{options} $GATHER")
    return "\n".join([*preamble, launch])
