/* Checks on a job's limits for descriptors and tasks. */
#include <string.h>

#include "checks/memlock.h"
#include "checks/transport.h"

static void advise_open_files(Finding *finding, const Job *job, Limit limit, double needed)
{
    if (limit.hard >= needed) {
        add_advice(finding, "Raise the soft limit in the job script, before the launcher:");
        add_command(finding, "ulimit -S -n %s",
                    text_count(fmin(limit.hard, fmax(power_of_two_from(4 * needed), 65536))).text);
    } else {
        add_advice(finding,
                   "The hard limit is too low as well, so ulimit cannot help. Unless the job lowered it "
                   "itself, an admin must set %s %.0f.",
                   job->scheduler == SCHEDULER_NONE ? "nofile in limits.conf to"
                                                    : "LimitNOFILE in the scheduler daemon's unit to",
                   fmax(power_of_two_from(4 * needed), 131072));
    }
}

static double share_used(const Process *process)
{
    return process->descriptors.count / process->limits[LIMIT_OPEN_FILES].soft;
}

static bool descriptors_run_out(Inquiry *inquiry, const Job *job)
{
    const Process *fullest = NULL;
    const Rank *its_rank = NULL;
    double most = inquiry->config->open_files_percent / 100;
    EACH(const Rank, rank, job->ranks)
        if (share_used(rank->worker) > most)
            most = share_used(fullest = (its_rank = rank)->worker);
    EACH(const Process, process, job->processes)
        if (process->launcher_kind && share_used(process) > most) {
            most = share_used(fullest = process);
            its_rank = NULL;
        }
    if (!fullest)
        return false;
    Limit limit = fullest->limits[LIMIT_OPEN_FILES];
    Finding *finding = raise_finding(inquiry, SEVERITY_WARNING, "", "%s has %.0f of %.0f files open",
                                     its_rank ? text_phrase("rank %d", its_rank->number).text : fullest->name,
                                     fullest->descriptors.count, limit.soft);
    add_evidence(finding, "%s: open files %s", (its_rank ? rank_text(its_rank) : process_text(fullest)).text,
                 limit_text(LIMIT_OPEN_FILES, limit).text);
    if (fullest->descriptors.walked)
        add_evidence(finding, "%u of them are sockets", fullest->descriptors.sockets->len);
    advise_open_files(finding, job, limit, 2 * limit.soft);
    return true;
}

static void job_open_files_low(Inquiry *inquiry, const Job *job)
{
    if (descriptors_run_out(inquiry, job))
        return;
    EACH(const Launch, launch, job->launches) {
        double remote = remote_ranks(launch);
        EACH(const Rank, rank, launch->ranks) {
            Limit limit = rank->worker->limits[LIMIT_OPEN_FILES];
            if (!(remote > limit.soft))
                continue;
            if (!is_tcp_launch(inquiry, launch))
                break;
            Finding *finding = raise_finding(
                inquiry, SEVERITY_WARNING, "",
                "a rank may need a socket for each of %.0f remote ranks, but can open only %.0f files",
                remote, limit.soft);
            add_evidence(finding, "%s: open files %s", rank_text(rank).text,
                         limit_text(LIMIT_OPEN_FILES, limit).text);
            add_evidence(finding, "the %s launch has %.0f ranks and talks TCP", launch->name,
                         launch->world_size);
            advise_open_files(finding, job, limit, remote + 64);
            return;
        }
    }
}

static bool user_runs_out(Inquiry *inquiry, const Job *job)
{
    double limit = job_lowest_limit(job, LIMIT_PROCESSES);
    if (job->owner == 0 || !is_over(job->owner_threads, limit, inquiry->config->tasks_percent))
        return false;
    Finding *finding = raise_finding(inquiry, SEVERITY_WARNING, "",
                                     "the job's user runs %.0f threads on this node, and may have %.0f",
                                     job->owner_threads, limit);
    finding->cause = "nproc";
    add_evidence(finding, "the job's soft limit on processes is %.0f; it counts every thread of UID %u",
                 limit, job->owner);
    add_advice(finding, "Start fewer threads, or raise the limit in the job script, before the launcher:");
    add_command(finding, "ulimit -S -u hard");
    return true;
}

static void job_tasks_low(Inquiry *inquiry, const Job *job)
{
    const TaskCap *cap = &job->task_cap;
    if (user_runs_out(inquiry, job) || !is_over(cap->current, cap->max, inquiry->config->tasks_percent))
        return;
    Finding *finding =
        raise_finding(inquiry, SEVERITY_WARNING, "",
                      "a cgroup above the job has %.0f tasks, and may have %.0f", cap->current, cap->max);
    finding->cause = "cgroup";
    add_evidence(finding, "pids.max of %s is %.0f", cap->cgroup, cap->max);
    const char *name = strrchr(cap->cgroup, '/') ? strrchr(cap->cgroup, '/') + 1 : "";
    bool unit = g_regex_match_simple("^\\w[\\w@.-]*\\.(service|scope|slice)$", name, 0, 0);
    add_advice(finding, unit ? "An admin can lift the cap:"
                             : "An admin must raise pids.max of that cgroup, or TasksMax of its unit.");
    if (unit)
        add_command(finding, "systemctl set-property %s TasksMax=infinity", name);
}

const Check JOB_LIMIT_CHECKS[] = {
    {.id = "job-open-files-low",
     .severities = WARNING,
     .title = "A job is running out of file descriptors",
     .fires = "A rank or launcher uses over 80% of its soft limit on open files, or a TCP launch has more "
              "remote ranks than that limit.",
     .quiet = "A limit of 1024 with few files in use; an RDMA launch of any size.",
     .fix = "Raise the soft limit with `ulimit -n` in the job script, before the launcher.",
     .judge_job = job_open_files_low,
     .needs_ranks = true},
    {.id = "job-tasks-low",
     .severities = WARNING,
     .causes = "nproc cgroup",
     .title = "A job is running out of processes or threads",
     .fires = "The user's threads on the node pass 90% of the job's NPROC limit, or a cgroup above the job "
              "passes 90% of its `pids.max`.",
     .quiet = "NPROC of root, to whom it does not apply; a capped daemon whose jobs are in another cgroup.",
     .fix = "Raise `ulimit -u`, or set `TasksMax=infinity` on the unit that has the cap.",
     .judge_job = job_tasks_low},
    {0},
};
