"""Snapshots of the lab's broken node, taken on a real kernel, replay to the findings that it had."""

import shutil

import pytest

from support.agent import REPOSITORY, check

SNAPSHOTS = REPOSITORY / "tests/snapshots"
FINDINGS = {
    "memlock-propagated": {"job-memlock-low": "critical", "memlock-propagated": "info"},
    "daemon-limit-pending": {"daemon-limit-pending": "warning"},
    "daemon-memlock-low": {"daemon-memlock-low": "critical"},
    "tcp-backlog-low": {"tcp-backlog-low": "warning", "listen-overflow": "warning", "ranks-unbound": "info"},
    "launcher-unreachable": {"launcher-unreachable": "critical"},
    "rank-far-nic": {"rank-far-nic": "warning"},
    "ranks-share-cpus": {"ranks-share-cpus": "warning"},
    "port-down": {"port-down": "critical"},
}


@pytest.fixture
def replay(tmp_path):
    def report(name):
        if (SNAPSHOTS / name).is_dir():
            return check(SNAPSHOTS / name)
        shutil.unpack_archive(SNAPSHOTS / f"{name}.tar.gz", tmp_path)
        return check(tmp_path)

    return report


def test_every_snapshot_is_replayed():
    assert {path.name.split(".")[0] for path in SNAPSHOTS.iterdir()} == set(FINDINGS)


@pytest.mark.parametrize("name", FINDINGS)
def test_a_snapshot_gives_its_findings_and_lacks_nothing(replay, name):
    report = replay(name)
    assert report.severities == FINDINGS[name]
    assert report.unknown == []


def test_the_submitter_is_named_as_the_origin(replay):
    assert replay("memlock-propagated").finding("job-memlock-low")["cause"] == "submitter"


def test_each_address_of_the_head_is_named_once(replay):
    text = replay("launcher-unreachable").text("launcher-unreachable")
    assert text.count("is on the subnet of mgmt") == 1
    assert "mpirun --mca oob_tcp_if_include 10.0.0.0/24" in text
