"""The rules, Alertmanager settings and dashboards that the packages ship."""

from __future__ import annotations

import json
import re
from pathlib import Path
from typing import Any, Iterator, Mapping

import yaml

from support.agent import REPOSITORY

RULES = REPOSITORY / "packaging/prometheus"
RULE_FILES = sorted(RULES.glob("*.rules.yml"))
ALERTMANAGER = REPOSITORY / "packaging/alertmanager/alertmanager.yml"
GRAFANA = REPOSITORY / "packaging/grafana"
DASHBOARDS = {path.stem: json.loads(path.read_text()) for path in sorted(GRAFANA.glob("hpcvet-*.json"))}


def rules() -> list[dict[str, Any]]:
    return [rule for path in RULE_FILES for group in yaml.safe_load(path.read_text())["groups"]
            for rule in group["rules"]]


def hurried_rules(folder: Path, minute: int) -> list[Path]:
    """Copies in which a minute lasts `minute` seconds, and no `for` is longer than three of them."""
    def hurry(text: str) -> str:
        return re.sub(r"(^|\[|offset )(\d+)m\b", lambda match: f"{match[1]}{min(int(match[2]), 3) * minute}s",
                      text)

    for path in RULE_FILES:
        content = yaml.safe_load(path.read_text())
        for group in content["groups"]:
            group["interval"] = f"{minute}s"
            for rule in group["rules"]:
                rule.update({key: hurry(rule[key]) for key in ("expr", "for") if key in rule})
        (folder / path.name).write_text(json.dumps(content))
    return [folder / path.name for path in RULE_FILES]


def fill_in(expression: str, variables: Mapping[str, str]) -> str:
    """As Grafana does. A variable that has no value is an error."""
    return re.sub(r"\$(\w+)", lambda match: variables[match[1]], expression)


def panel_targets() -> Iterator[tuple[str, dict[str, Any], dict[str, Any]]]:
    """Each query of each dashboard, with a name for it and its panel."""
    for uid, dashboard in DASHBOARDS.items():
        for panel in dashboard["panels"]:
            for target in panel.get("targets", []):
                yield f"{uid}: {panel['title']}: {target['refId']}", panel, target


def variable_queries() -> Iterator[tuple[str, str]]:
    """The label that each dashboard variable lists, and the series that it is taken from."""
    for dashboard in DASHBOARDS.values():
        for variable in dashboard["templating"]["list"]:
            if match := re.fullmatch(r"label_values\((.+), (\w+)\)", variable["query"]):
                yield match[2], match[1]
