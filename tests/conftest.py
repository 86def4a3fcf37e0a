import contextlib
import os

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
def make_node(tmp_path_factory):
    """Makes nodes; takes Node's options."""
    return lambda **options: Node(tmp_path_factory.mktemp("node"), **options)


@pytest.fixture
def node(make_node):
    """An idle node of two 8-core packages, with one Ethernet NIC, no RDMA device and no scheduler."""
    return make_node()


@pytest.fixture
def serve():
    """Starts agents, and stops them when the test ends; takes Agent's arguments."""
    with contextlib.ExitStack() as agents:
        yield lambda *arguments, **options: agents.enter_context(Agent(*arguments, **options))
