"""An install from a fresh clone works with the clone gone."""

import shutil
import subprocess

import pytest

from support.agent import REPOSITORY, Agent, check

pytestmark = pytest.mark.once


def test_an_install_from_a_fresh_clone_finds_a_fault(tmp_path, node):
    if not (REPOSITORY / ".git").exists():
        pytest.skip("a source archive cannot be cloned")
    clone, prefix = tmp_path / "clone", tmp_path / "prefix"
    subprocess.run(["git", "clone", "--quiet", "--depth=1", REPOSITORY.as_uri(), clone], check=True)
    subprocess.run(["meson", "setup", "build", f"--prefix={prefix}", "--buildtype=plain"],
                   cwd=clone, check=True)
    subprocess.run(["meson", "install", "-C", "build"], cwd=clone, check=True)
    shutil.rmtree(clone)

    binary = prefix / "bin/hpcvet"
    assert f"ExecStart={binary} serve\n" in (prefix / "lib/systemd/system/hpcvet.service").read_text()
    node.add_nic()
    node.start_slurmd(memlock=65536)
    assert check(node, binary=binary).severities["daemon-memlock-low"] == "critical"
    with Agent(node, binary=binary) as agent:
        assert agent.metrics().findings["daemon-memlock-low"] == "critical"
