"""The drift rules skip nodes that share a hash, so it must follow all that they compare, and little else."""

import re

import pytest

from support.node import KIB, MIB
from support.node_devices import EDR, Netdev
from support.node_jobs import SlurmJob
from support.node_processes import UNLIMITED

from .shipped import rules
from .simulation import make_member

SETTING_RULES = "\n".join(rule["expr"] for rule in rules() if rule.get("record", "").endswith(
    ("instance:hpcvet_setting:info", "instance:hpcvet_port:examined")))
LEFT_OUT_SYSCTLS = re.findall(r'hpcvet_sysctl\{name!~"(.*?)"', SETTING_RULES)[0].split("|")
TEXT_SYSCTL = "net.ipv4.tcp_congestion_control"

# Each change is listed under the metric through which the rules see it.
COMPARED = {
    "hpcvet_daemon_memlock_limit_bytes": lambda m: m.limit_slurmd(memlock=(64 * KIB, UNLIMITED)),
    "hpcvet_daemon_open_files_limit": lambda m: m.limit_slurmd(open_files=(131072, 524288)),
    "hpcvet_daemon_stack_limit_bytes": lambda m: m.limit_slurmd(stack=8 * MIB),
    "hpcvet_daemon_processes_limit": lambda m: m.limit_slurmd(processes=741455),  # just under 2^19.5
    "hpcvet_slurm_limit_propagated": lambda m: m.node.write("etc/slurm/slurm.conf", "ClusterName=a"),
    "hpcvet_sysctl": lambda m: m.node.sysctl("net.ipv4.tcp_rmem", "4096\t131072\t6291457"),
    "hpcvet_sysctl_info": lambda m: m.node.sysctl(TEXT_SYSCTL, "bbr"),
    "hpcvet_node_info": lambda m: m.node.sysctl("kernel.osrelease", "6.1.0"),
    "hpcvet_port_active": lambda m: m.nic.port.set("init"),
    "hpcvet_port_rate_bytes_per_second": lambda m: m.nic.port.set("active", EDR),
    "hpcvet_port_mtu_bytes": lambda m: m.node.store("mtus", {"mlx5_0": {"mlx5_0:1": 1024}}),
    "hpcvet_netdev_mtu_bytes": lambda m: m.node.write(f"{m.nic.port.netdev.folder}/mtu", 4092),
    "hpcvet_netdev_up": lambda m: m.nic.port.netdev.set(up=False),
    "hpcvet_device_info": lambda m: m.node.write(f"{m.nic.folder}/fw_ver", "28.31.1014"),
}

NOT_COMPARED = {
    "a processes limit nearby": lambda m: m.limit_slurmd(processes=741456),
    "a job": lambda m: SlurmJob(m.node).srun(2, holds=[m.nic], memlock=64 * KIB),
    "counters": lambda m: m.nic.port.count(symbol_error=5, port_xmit_data=1000),
    "a down interface named by its address": lambda m: Netdev(m.node, "enx3a68dd4c2a1b", m.nic.pci).set(False),
    **{name: lambda m, name=name: m.node.sysctl(name, 12345) for name in LEFT_OUT_SYSCTLS},
}


@pytest.fixture
def two_pages(scrape, tmp_path):
    """Of two like nodes, the second of them changed."""
    def scrape_both(change):
        members = [make_member(tmp_path, number) for number in (0, 2)]
        for member in members:
            member.node.sysctl(TEXT_SYSCTL, "cubic")
            member.node.configure(f"[network]\nsysctls = {TEXT_SYSCTL} {' '.join(LEFT_OUT_SYSCTLS)}")
        change(members[1])
        return [scrape(member.node) for member in members]

    return scrape_both


def test_each_metric_that_the_rules_compare_has_a_case():
    guards = {"hpcvet_collector_success", "hpcvet_device_readable"}  # these only say that ports are unknown
    assert set(re.findall(r"(?<![\w:])hpcvet_\w+", SETTING_RULES)) - guards == set(COMPARED)


@pytest.mark.parametrize("metric", COMPARED)
def test_a_setting_that_is_compared_changes_the_hash(two_pages, metric):
    first, second = two_pages(COMPARED[metric])
    assert first.select(metric) != second.select(metric)
    assert first.value("hpcvet_settings_hash") != second.value("hpcvet_settings_hash")


@pytest.mark.parametrize("case", NOT_COMPARED)
def test_like_nodes_share_a_hash(two_pages, case):
    first, second = two_pages(NOT_COMPARED[case])
    assert first.value("hpcvet_settings_hash") == second.value("hpcvet_settings_hash") > 0
