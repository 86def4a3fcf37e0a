"""How many series a node costs, and how long the rules take for 5,000 nodes (printed, not judged)."""

import os
import signal
import time
import urllib.parse
from pathlib import Path

import pytest

from support.node import KIB
from support.node_jobs import SlurmJob
from support.prometheus import Prometheus

from .alertmanager import QuietHandler, serving
from .shipped import RULE_FILES
from .simulation import make_member

NODES, GROUPS, JOB_NODES = 5000, 10, 10
ROUNDS = 3  # of a minute


def run_job(member, job_id="JOB"):
    SlurmJob(member.node, job_id, nodes=JOB_NODES).srun(8, holds=[member.nic])


def test_series_of_an_idle_and_of_a_busy_node(serve, tmp_path):
    member = make_member(tmp_path, 0)
    agent = serve(member.node)
    idle = len(agent.metrics().series)
    run_job(member, "4242")
    busy = len(agent.wait_for(lambda metrics: metrics.select("hpcvet_job_nic_transmit_bytes_total")).series)
    print(f"series: {idle} idle, {busy} with a job")
    assert idle <= 200 and busy - idle <= 25


def cpu_seconds(pid):
    fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


@pytest.mark.fleet_scale
def test_print_the_time_that_the_rules_take_for_5000_nodes(serve, tmp_path):
    """Each target serves a real agent's page. All nodes run jobs, and one in a hundred has a bad image."""
    pages = []
    for bad in (0, 1):
        member = make_member(tmp_path / str(bad), 0)
        run_job(member, "987654")
        if bad:
            member.limit_slurmd(memlock=64 * KIB, open_files=1024)
            for name in ("kernel.osrelease", "net.core.somaxconn", "net.core.rmem_max", "net.core.wmem_max",
                         "net.core.netdev_max_backlog", "net.ipv4.tcp_max_syn_backlog"):
                member.node.sysctl(name, 128)
        agent = serve(member.node, interval="1h")
        pages.append([f"{line}\n" for line in agent.metrics().text.splitlines() if not line.startswith("#")])

    class Target(QuietHandler):
        def do_GET(self):
            number = int(urllib.parse.urlparse(self.path).query.partition("=")[2])
            # Each node of a job has the next eight ranks.
            page = "".join(line if "rank_checksum" not in line
                           else f"{line.split()[0]} {28 + 64 * (number % JOB_NODES)}\n"
                           for line in pages[number % 100 == 0])
            self.send_response(200)
            self.send_header("Content-Type", "text/plain; version=0.0.4")
            self.end_headers()
            self.wfile.write(page.replace("987654", str(number // JOB_NODES)).encode())

    with serving(Target) as address:
        targets = [{"targets": [address], "labels": {"instance": f"n{number}", "__param_node": str(number),
                                                     "node_group": f"g{number * GROUPS // NODES}"}}
                   for number in range(NODES)]
        scrape = {"job_name": "compute", "static_configs": targets, "scrape_timeout": "1m"}
        with Prometheus([scrape], RULE_FILES, interval="1m") as prometheus:
            time.sleep(180)
            assert prometheus.value("count(instance:hpcvet_node:info)") == NODES
            rounds, start = [], cpu_seconds(prometheus.process.pid)
            for _ in range(ROUNDS):
                time.sleep(60)
                rounds.append(sorted(prometheus.api("rules")["groups"], key=lambda group: group["name"]))
            with_rules = cpu_seconds(prometheus.process.pid) - start
            load = os.getloadavg()[0]
            series = prometheus.api("status/tsdb")["headStats"]["numSeries"]
            assert not [rule for group in rounds[-1] for rule in group["rules"] if rule["health"] != "ok"]
            assert len(prometheus.alerts("HpcvetDaemonMemlockLow")) == NODES // 100
            assert len(prometheus.alerts("HpcvetNodeDrift", "pending")) == NODES // 100
            assert prometheus.value("count(launch:hpcvet_launch_started:info)") == NODES // JOB_NODES

            # The clock time counts other load on the machine too, so take the CPU time as well.
            config = prometheus.folder / "prometheus.yml"
            config.write_text(config.read_text().replace(".rules.yml", ".none*"))
            prometheus.process.send_signal(signal.SIGHUP)
            time.sleep(60)
            start = cpu_seconds(prometheus.process.pid)
            time.sleep(60 * ROUNDS)
            without_rules = cpu_seconds(prometheus.process.pid) - start

    print(f"\n{NODES} nodes, {series} series, load average {load:.1f}; seconds for each evaluation:")
    for number, group in enumerate(rounds[0]):
        print(f"{group['name']:20}", *(f"{groups[number]['evaluationTime']:6.2f}" for groups in rounds))
    totals = [sum(group["evaluationTime"] for group in groups) for groups in rounds]
    print(f"{'all groups':20}", *(f"{total:6.2f}" for total in totals))
    print(f"CPU seconds a minute: {with_rules / ROUNDS:.1f} with rules, {without_rules / ROUNDS:.1f} without")
