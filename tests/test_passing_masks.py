"""In MPI_Init, hwloc binds a rank to each CPU in turn. A sample that falls into that must raise nothing."""

import pytest

from support.node_jobs import SlurmJob

FAULTS = {"ranks-share-cpus": [0], "rank-far-nic": [8]}


@pytest.fixture
def rank(node):
    near = node.add_nic(numa=0)
    node.add_nic("mlx5_1", numa=1)
    return SlurmJob(node).srun(2, holds=[near])[1]


def after_the_next_sample(agent):
    taken = agent.metrics().value("hpcvet_samples_total")
    return agent.wait_for(lambda metrics: metrics.value("hpcvet_samples_total") > taken)


@pytest.mark.parametrize("check", FAULTS)
def test_a_mask_of_one_cpu_is_judged_on_its_second_sample(node, rank, serve, check):
    agent = serve(node, interval="500ms")
    taken = after_the_next_sample(agent).value("hpcvet_samples_total")
    rank.set(cpus=FAULTS[check])
    metrics = agent.wait_for(lambda metrics: check in metrics.findings)
    assert metrics.value("hpcvet_samples_total") >= taken + 2
