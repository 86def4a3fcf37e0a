"""From slurmd's limit to an alert: a real Slurm, Open MPI job and Prometheus, and the shipped rules."""

import re

from support.agent import REPOSITORY, wait_until
from support.prometheus import Prometheus, scrape_config
from support.slurm import MEMLOCK_8M, MEMLOCK_64K

ALERT = "HpcvetDaemonMemlockLow"


def impatient_rules(folder):
    """The shipped rules, with the minutes that an alert stays pending cut to seconds."""
    rules = (REPOSITORY / "packaging/prometheus/alerts.rules.yml").read_text()
    copy = folder / "alerts.rules.yml"
    copy.write_text(re.sub(r"(?m)^( +for: \d+)m$", r"\1s", rules))
    return copy


def slurmd_limits(prometheus):
    return {sample.labels["kind"]: sample.value
            for sample in prometheus.query('hpcvet_daemon_memlock_limit_bytes{daemon="slurmd"}')}


def test_slurmd_at_64k_alerts_and_8m_clears_it(make_slurm, serve, mpi_programs, cleanup, tmp_path):
    slurm = make_slurm(limits=MEMLOCK_64K, settings={"TaskPlugin": "task/affinity"}, cpus=2)
    agent = serve(slurm.node)
    prometheus = cleanup.enter_context(Prometheus([scrape_config(agent.url.removeprefix("http://"))],
                                                  [impatient_rules(tmp_path)], namespace=slurm.node))
    launch = f"srun --mpi=pmix --cpu-bind=threads {slurm.node.install(mpi_programs['openmpi'])}"

    job = slurm.sbatch(launch, "--ntasks=2")
    slurm.wait_for_output(job, "ready among 2", 2)
    prometheus.wait_for(f'hpcvet_job_ranks{{job_id="{job}"}} == 2')
    prometheus.wait_for(f'hpcvet_job_binding_ranks{{job_id="{job}", width="core"}} == 2')
    assert prometheus.value(f'hpcvet_job_memlock_limit_bytes{{job_id="{job}"}}') == 65536
    assert slurmd_limits(prometheus) == {"soft": 65536, "hard": 65536}
    [alert] = wait_until(lambda: prometheus.alerts(ALERT), "the alert")
    assert alert["labels"]["subject"] == "slurmd"
    assert alert["labels"]["finding_severity"] == "warning"

    slurm.cancel_all()
    slurm.start_slurmd(MEMLOCK_8M)
    job = slurm.sbatch(launch, "--ntasks=2")
    prometheus.wait_for(f'hpcvet_job_memlock_limit_bytes{{job_id="{job}"}} == {8 << 20}')
    wait_until(lambda: not prometheus.alerts(), "every alert to clear")
    assert slurmd_limits(prometheus) == {"soft": 8 << 20, "hard": 8 << 20}
    assert prometheus.value("up") == 1
