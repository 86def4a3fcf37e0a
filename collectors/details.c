/* What is read only of a job's processes: limits, CPU masks and threads. */
#include <errno.h>
#include <string.h>

#include "collectors/host/net.h"
#include "collectors/host/tasks.h"
#include "collectors/internal.h"
#include "collectors/proc_files.h"

#define LOAD_WINDOW_MIN 1.0 /* seconds; uptime counts in hundredths */

static void clear_thread(gpointer thread)
{
    hwloc_bitmap_free(((Thread *)thread)->cpus);
}

void forget_details(Tracked *tracked)
{
    Process *process = &tracked->process;
    for (LimitKind kind = 0; kind < LIMIT_COUNT; kind++)
        process->limits[kind] = (Limit){NAN, NAN};
    g_clear_pointer(&process->cpus, hwloc_bitmap_free);
    g_clear_pointer(&process->threads, g_array_unref);
    descriptors_clear(&process->descriptors);
    process->tcp = (TcpUse){.backlog = NAN, .full_port = NAN, .full_backlog = NAN};
    tracked->detailed = false;
    tracked->denied = 0;
}

/* The limits of a process that has just ended stay as they were. */
void collect_limits(Collector *collector, Tracked *tracked)
{
    if (host_read(collector->host, READ_SMALL, collector->text, "proc/%d/limits", tracked->process.pid) &&
        collector->text->len > 0)
        proc_parse_limits(collector->text->str, tracked->process.limits);
}

/* Root in a container has the capability, but the kernel asks for it in the initial user namespace. */
static bool is_in_initial_user_namespace(Collector *collector, pid_t pid)
{
    char map[64];
    if (!host_line(collector->host, map, sizeof map, "proc/%d/uid_map", pid))
        return true; /* a kernel without user namespaces */
    return g_str_has_prefix(map, "0 ") && g_str_has_suffix(map, " 0 4294967295");
}

static void read_masks(Collector *collector, Process *process, CpuSet *scratch)
{
    if (!host_affinity(collector->host, process->pid, process->pid, scratch))
        return;
    bool changed = process->cpus ? !hwloc_bitmap_isequal(scratch, process->cpus) : will_look_again(collector);
    process->just_pinned = changed && hwloc_bitmap_weight(scratch) == 1;
    if (!process->cpus)
        process->cpus = hwloc_bitmap_alloc();
    hwloc_bitmap_copy(process->cpus, scratch);
    if (!process->threads)
        return;
    EACH_VALUE(Thread, thread, process->threads) {
        /* Only a busy thread's mask is ever used. */
        bool wanted = thread->tid != process->pid && thread_is_busy(thread);
        if (wanted && !host_affinity(collector->host, process->pid, thread->tid, scratch))
            thread->load = NAN; /* it has ended since the threads were listed */
        if (!wanted || isnan(thread->load) || hwloc_bitmap_isequal(scratch, process->cpus))
            g_clear_pointer(&thread->cpus, hwloc_bitmap_free);
        else if (thread->cpus)
            hwloc_bitmap_copy(thread->cpus, scratch);
        else
            thread->cpus = hwloc_bitmap_dup(scratch);
    }
}

static bool read_thread_stat(Collector *collector, const Process *process, pid_t tid, ProcStat *stat)
{
    return host_read(collector->host, READ_SMALL, collector->text, "proc/%d/task/%d/stat", process->pid,
                     tid) &&
           proc_parse_stat(collector->text->str, stat);
}

static double lifelong_load(Collector *collector, const Process *process, pid_t tid, double seconds)
{
    double load = seconds / fmax(age_of(collector, process), 0.01);
    ProcStat stat;
    /* A thread that started late may be busy although its time is small beside the process's age. */
    if (tid != process->pid && load < 0.5 && seconds >= LOAD_WINDOW_MIN &&
        read_thread_stat(collector, process, tid, &stat))
        load = seconds / fmax(collector->facts.uptime - stat.started, LOAD_WINDOW_MIN);
    return load;
}

static Thread measure_thread(Collector *collector, const Process *process, pid_t tid, const Thread *earlier)
{
    double now = collector->facts.uptime;
    if (earlier && now - earlier->taken_at < LOAD_WINDOW_MIN &&
        age_of(collector, process) > 2 * LOAD_WINDOW_MIN)
        return (Thread){tid, NULL, earlier->load, earlier->seconds, earlier->taken_at};
    Thread thread = {tid, NULL, NAN, host_thread_seconds(collector->host, process->pid, tid), now};
    if (earlier && thread.seconds >= earlier->seconds && now - earlier->taken_at >= LOAD_WINDOW_MIN)
        thread.load = (thread.seconds - earlier->seconds) / (now - earlier->taken_at);
    else if (!isnan(thread.seconds))
        thread.load = lifelong_load(collector, process, tid, thread.seconds);
    return thread;
}

static void read_threads(Collector *collector, Process *process, GArray *tids)
{
    if (process->thread_count > 1)
        host_threads(collector->host, process->pid, tids);
    else
        g_array_append_val(g_array_set_size(tids, 0), process->pid);
    g_autoptr(GArray) earlier = process->threads;
    process->threads = g_array_sized_new(FALSE, FALSE, sizeof(Thread), tids->len);
    g_array_set_clear_func(process->threads, clear_thread);
    guint at = 0, count = earlier ? earlier->len : 0;
    EACH_VALUE(const pid_t, tid, tids) {
        while (at < count && g_array_index(earlier, Thread, at).tid < *tid)
            at++;
        const Thread *same = at < count ? &g_array_index(earlier, Thread, at) : NULL;
        Thread thread = measure_thread(collector, process, *tid, same && same->tid == *tid ? same : NULL);
        g_array_append_val(process->threads, thread);
    }
}

/* A load covers minutes or a whole life, so a process that has since handed its work to a child, and now only
 * waits for it, would still seem to compete with it. */
static void discount_waiting_parents(Collector *collector, const Job *job)
{
    g_autoptr(GHashTable) above_work = g_hash_table_new(NULL, NULL);
    for (guint i = job->processes->len; i-- > 0;) {
        const Process *process = job->processes->pdata[i];
        bool delegates = g_hash_table_contains(above_work, process), works = false;
        ProcStat stat;
        if (process->threads)
            EACH_VALUE(Thread, thread, process->threads) {
                if (delegates && thread_is_busy(thread) &&
                    read_thread_stat(collector, process, thread->tid, &stat) && stat.sleeps)
                    thread->load = 0;
                works |= thread_is_busy(thread);
            }
        if (works || delegates)
            g_hash_table_add(above_work, process->parent);
    }
}

static guint32 digest_of(const Process *process)
{
    const Descriptors *descriptors = &process->descriptors;
    guint counts[] = {process->thread_count, descriptors->gpu,
                      descriptors->walked ? descriptors->nics->len : 0,
                      descriptors->walked ? descriptors->sockets->len : 0};
    return digest_add(digest_add(0, counts, sizeof counts), process->limits, sizeof process->limits);
}

void collect_details(Collector *collector, TrackedJob *job)
{
    bool probe = collector->facts.partial;
    g_autoptr(CpuSet) scratch = hwloc_bitmap_alloc();
    g_autoptr(GArray) tids = g_array_new(FALSE, FALSE, sizeof(pid_t));
    EACH(Tracked, tracked, job->job.processes) {
        Process *process = &tracked->process;
        bool due = !tracked->detailed || tracked->due || (!probe && !process->threads);
        if (due) {
            collect_limits(collector, tracked);
            process->lifts_memlock =
                process->lifts_memlock && is_in_initial_user_namespace(collector, process->pid);
            if (!tracked->detailed)
                process->own_network = (variable(process->environment, VAR_UCX_NET_DEVICES) ||
                                        variable(process->environment, VAR_PSM3_NIC)) &&
                                       host_in_other_network(collector->host, process->pid);
            tracked->detailed = true;
        }
        collect_descriptors(collector, tracked, due);
        if (probe)
            continue;
        if (due) {
            read_threads(collector, process, tids);
            refresh_done(&collector->schedule, &tracked->refresh, digest_of(process),
                         age_of(collector, process));
        }
        read_masks(collector, process, scratch);
    }
    if (!probe)
        discount_waiting_parents(collector, &job->job);
}
