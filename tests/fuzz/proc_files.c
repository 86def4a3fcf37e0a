/* The input is each file of /proc in turn, a list of CPUs, and the name that a process gave itself. */
#include "collectors/proc_files.h"
#include "tests/fuzz/fuzz.h"

static void as_process_files(const char *text)
{
    ProcStat stat;
    if (proc_parse_stat(text, &stat))
        REQUIRE(is_printable(stat.name) && stat.ppid >= 0 && stat.started >= 0 && isfinite(stat.started));
    ProcStatus status;
    proc_parse_status(text, &status);
    Limit limits[LIMIT_COUNT];
    proc_parse_limits(text, limits);
    for (LimitKind kind = 0; kind < LIMIT_COUNT; kind++)
        REQUIRE(!(limits[kind].soft < 0) && !(limits[kind].hard < 0));
}

static void as_network_files(const char *text)
{
    NeighbourTable table;
    proc_parse_neighbours(text, &table);
    REQUIRE(!(table.entries < 0) && !(table.table_fulls < 0) && !(proc_parse_softnet(text) < 0));
    REQUIRE(!isinf(proc_parse_netstat(text, "ListenOverflows")));
}

static void as_cpu_list(const char *text)
{
    g_autoptr(CpuSet) cpus = hwloc_bitmap_alloc();
    g_autoptr(CpuSet) again = hwloc_bitmap_alloc();
    if (!cpus_parse(text, cpus))
        return;
    g_autofree char *list = cpus_list(cpus);
    REQUIRE(hwloc_bitmap_last(cpus) >= 0 && hwloc_bitmap_last(cpus) < CPUS_MAX);
    REQUIRE(cpus_parse(list, again) && hwloc_bitmap_isequal(cpus, again));
    REQUIRE(g_str_equal(cpus_text(cpus).text, list) || g_str_has_suffix(cpus_text(cpus).text, ",..."));
}

static void as_name(const char *name)
{
    g_autofree char *text =
        g_strdup_printf("9 (%s) S 7 9 9 0 -1 4194304 0 0 0 0 0 0 0 0 20 0 3 0 500\n", name);
    ProcStat stat;
    REQUIRE(proc_parse_stat(text, &stat) && is_printable(stat.name));
    REQUIRE(stat.ppid == 7 && stat.thread_count == 3 && stat.started == 5 && !stat.inert && !stat.forked);
}

void fuzz_one(const char *text, G_GNUC_UNUSED size_t length)
{
    as_process_files(text);
    as_network_files(text);
    as_cpu_list(text);
    as_name(text);
}
