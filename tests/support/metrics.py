"""A strict reader of the Prometheus text format."""

from __future__ import annotations

import re
from typing import NamedTuple

LABEL = r'([a-zA-Z_]\w*)="((?:[^"\\\n]|\\[\\"n])*)"'
SAMPLE = re.compile(rf"(?P<name>[a-zA-Z_]\w*)(?P<labels>\{{(?:{LABEL},?)*\}})? (?P<value>\S+)")


class Series(NamedTuple):
    name: str
    labels: dict[str, str]
    value: float


def unescape(text: str) -> str:
    return re.sub(r"\\(.)", lambda escape: "\n" if escape[1] == "n" else escape[1], text)


class Metrics:
    """One scrape. Look-ups take a full metric name and any of its labels."""

    def __init__(self, text: str):
        assert text.endswith("\n"), "the last line is not finished"
        self.text = text
        self.types: dict[str, str] = dict(re.findall(r"^# TYPE (\S+) (\S+)$", text, re.M))
        self.series: list[Series] = []
        for line in text.split("\n"):
            if line and not line.startswith("#"):
                match = SAMPLE.fullmatch(line)
                assert match, f"not a sample: {line!r}"
                labels = {key: unescape(value) for key, value in re.findall(LABEL, match["labels"] or "")}
                self.series.append(Series(match["name"], labels, float(match["value"])))
        identities = {(series.name, frozenset(series.labels.items())) for series in self.series}
        assert len(identities) == len(self.series), f"a series is repeated in:\n{text}"

    def select(self, metric: str | None = None, /, **labels: object) -> list[Series]:
        return [series for series in self.series if metric in (None, series.name)
                and all(series.labels.get(key) == str(value) for key, value in labels.items())]

    def value(self, metric: str, /, **labels: object) -> float | None:
        """The value of the one series that matches, or None if there is none."""
        found = self.select(metric, **labels)
        assert len(found) <= 1, f"several series match: {found}"
        return found[0].value if found else None

    def by(self, label: str, metric: str, /, **labels: object) -> dict[str, float]:
        """The matching values, summed for each value of `label`."""
        sums: dict[str, float] = {}
        for series in self.select(metric, **labels):
            sums[series.labels[label]] = sums.get(series.labels[label], 0) + series.value
        return sums

    @property
    def findings(self) -> dict[str, str]:
        """The severity of each check that fires."""
        return {series.labels["check"]: series.labels["severity"] for series in self.select("hpcvet_finding")}
