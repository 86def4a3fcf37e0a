import contextlib
import itertools
import os
import shutil
import tempfile
from pathlib import Path

import pytest

pytest.register_assert_rewrite("support")

from support.agent import Agent  # noqa: E402
from support.node import Node  # noqa: E402


def pytest_runtest_setup(item):
    if item.get_closest_marker("root") and os.geteuid() != 0:
        if os.environ.get("CI"):
            pytest.fail("needs root, and CI must not skip it")
        pytest.skip("needs root: run sudo ./dev test")


@pytest.fixture
def trees():
    """A folder for trees of many small files: in memory if there is room, which is several times quicker."""
    roomy = os.access("/dev/shm", os.W_OK) and shutil.disk_usage("/dev/shm").free > 2**30
    with tempfile.TemporaryDirectory(prefix="hpcvet-", dir="/dev/shm" if roomy else None) as folder:
        yield Path(folder)


@pytest.fixture
def make_node(trees):
    """Makes nodes; takes Node's options."""
    numbers = itertools.count()
    return lambda **options: Node(trees / f"node{next(numbers)}", **options)


@pytest.fixture
def node(make_node):
    """An idle node of two 8-core packages, with one Ethernet NIC, no RDMA device and no scheduler."""
    return make_node()


@pytest.fixture
def serve(trees):
    """Starts agents, and stops them before the test's trees go; takes Agent's arguments."""
    with contextlib.ExitStack() as agents:
        yield lambda *arguments, **options: agents.enter_context(Agent(*arguments, **options))


@pytest.fixture
def scrape():
    """The metrics of an agent that has just started on a node."""
    def first_scrape(node):
        with Agent(node) as agent:
            return agent.metrics()

    return first_scrape
