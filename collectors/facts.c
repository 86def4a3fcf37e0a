#include "collectors/facts.h"

#include <string.h>

const char *const SOURCE_NAMES[] = {"daemons", "systemd", "network", "ports", "topology", "jobs", "sockets"};
const char *const SCHEDULER_NAMES[] = {"none", "Slurm", "LSF", "Torque", "PBS", "Grid Engine", "Flux"};
const char *const FABRIC_NAMES[] = {"other", "infiniband", "omnipath", "roce", "iwarp", "efa", "slingshot"};
const char *const LOCALITY_NAMES[] = {"local", "package", "remote", "unknown"};
const char *const WIDTH_NAMES[] = {"core", "numa", "package", "none", "unknown"};

const LimitNames LIMIT_NAMES[] = {
    [LIMIT_MEMLOCK] = {"memlock", "MEMLOCK", "Max locked memory", true},
    [LIMIT_OPEN_FILES] = {"open_files", "NOFILE", "Max open files", false},
    [LIMIT_STACK] = {"stack", "STACK", "Max stack size", true},
    [LIMIT_PROCESSES] = {"processes", "NPROC", "Max processes", false},
};

const Job *facts_job(const Facts *facts, const char *id)
{
    EACH(const Job, job, facts->jobs)
        if (g_str_equal(job->id, id))
            return job;
    return NULL;
}

const Device *facts_device(const Facts *facts, const char *name)
{
    EACH(const Device, device, facts->devices)
        if (g_str_equal(device->name, name))
            return device;
    return NULL;
}

const Netdev *facts_netdev(const Facts *facts, const char *name)
{
    EACH(const Netdev, netdev, facts->netdevs)
        if (g_str_equal(netdev->name, name))
            return netdev;
    return NULL;
}

const char *facts_sysctl_text(const Facts *facts, const char *name)
{
    EACH(const Sysctl, sysctl, facts->network.sysctls)
        if (g_str_equal(sysctl->name, name))
            return *sysctl->value ? sysctl->value : NULL;
    return NULL;
}

double facts_sysctl(const Facts *facts, const char *name, unsigned index)
{
    return text_number_at(facts_sysctl_text(facts, name), index);
}

bool subnet_holds(const InterfaceAddress *subnet, const Address *address)
{
    Address own = address_subnet(&subnet->address, subnet->prefix),
            other = address_subnet(address, subnet->prefix);
    return address_equal(&own, &other);
}

Phrase neighbours_cap_name(const NeighbourTable *table)
{
    return text_phrase("net.%s.neigh.default.gc_thresh3", table->family);
}

const Unknown *facts_first_unknown(const Facts *facts, Source source)
{
    EACH_VALUE(const Unknown, unknown, facts->unknowns)
        if (unknown->source == source)
            return unknown;
    return NULL;
}

const Domain *domain_holding(const GArray *domains, const CpuSet *cpus)
{
    int first = hwloc_bitmap_first(cpus);
    EACH_VALUE(const Domain, domain, domains)
        if (first >= 0 && hwloc_bitmap_isset(domain->cpus, first) &&
            hwloc_bitmap_isincluded(cpus, domain->cpus))
            return domain;
    return NULL;
}

const Port *device_port(const Device *device, int number)
{
    EACH_VALUE(const Port, port, device->ports)
        if (port->number == number)
            return port;
    return NULL;
}

PortLookup facts_port(const Facts *facts, const char *name)
{
    const char *colon = strrchr(name, ':');
    PortLookup found = {.number = colon ? text_index(colon + 1) : -1};
    g_strlcpy(found.device_name, name, MIN(colon ? (size_t)(colon - name) + 1 : 1, sizeof found.device_name));
    const Device *device = facts_device(facts, found.device_name);
    found.port = device ? device_port(device, found.number) : NULL;
    found.known = !device
                      ? facts->devices_listed
                      : device->readable && (found.port ? !isnan(found.port->state) : device->ports->len > 0);
    return found;
}

bool device_is_active(const Device *device)
{
    EACH_VALUE(const Port, port, device->ports)
        if (port_is_active(port))
            return true;
    return false;
}

static const char *name_at(const char *const *names, size_t count, double number)
{
    return number >= 0 && number < (double)count ? names[(size_t)number] : "unknown";
}

Phrase port_state_text(const Port *port)
{
    static const char *const states[] = {"NOP", "DOWN", "INIT", "ARMED", "ACTIVE", "ACTIVE_DEFER"};
    static const char *const physical[] = {"unknown", "Sleep",    "Polling",  "Disabled", "Training",
                                           "LinkUp",  "Recovery", "Phy Test", "unknown",  "Offline"};
    return text_phrase("%s, %s", name_at(states, G_N_ELEMENTS(states), port->state),
                       name_at(physical, G_N_ELEMENTS(physical), port->physical_state));
}

const CpuSet *device_cpus(const Topology *topology, const Device *device)
{
    if (topology)
        EACH_VALUE(const Domain, node, topology->numa_nodes)
            if (node->number == device->numa_node && !hwloc_bitmap_iszero(node->cpus))
                return node->cpus;
    return NULL;
}

Locality device_locality(const Topology *topology, const Device *device, const CpuSet *cpus)
{
    const CpuSet *near = device_cpus(topology, device);
    if (!near || !cpus)
        return LOCALITY_UNKNOWN;
    if (hwloc_bitmap_isincluded(cpus, near))
        return LOCALITY_LOCAL;
    const Domain *package = domain_holding(topology->packages, near);
    if (package && hwloc_bitmap_isincluded(cpus, package->cpus))
        return LOCALITY_PACKAGE;
    return package && !hwloc_bitmap_intersects(cpus, package->cpus) ? LOCALITY_REMOTE : LOCALITY_UNKNOWN;
}

bool process_holds(const Process *process, const Device *device)
{
    return process_holds_nic(process) && (text_listed(process->descriptors.nics, device->verbs_file) ||
                                          text_listed(process->descriptors.nics, device->direct_file));
}

double job_lowest_limit(const Job *job, LimitKind kind)
{
    double lowest = NAN;
    EACH(const Rank, rank, job->ranks)
        lowest = fmin(lowest, rank->worker->limits[kind].soft);
    if (job->ranks->len == 0)
        EACH(const Process, process, job->processes)
            if (job_is_judged_by(job, process))
                lowest = fmin(lowest, process->limits[kind].soft);
    return lowest;
}

const Process *job_full_listener(const Job *job)
{
    EACH(const Process, process, job->processes)
        if (!isnan(process->tcp.full_port))
            return process;
    return NULL;
}

unsigned job_count_holders(const Job *job, const Device *device, unsigned by_locality[LOCALITY_COUNT])
{
    unsigned holders = 0;
    memset(by_locality, 0, LOCALITY_COUNT * sizeof *by_locality);
    EACH(const Rank, rank, job->ranks)
        for (unsigned i = 0; i < rank->nic_count; i++)
            if (rank->nics[i].device == device) {
                by_locality[rank->nics[i].locality]++;
                holders++;
            }
    return holders;
}

const char *const SHELLS[] = {"sh",   "bash", "dash",    "zsh",  "ksh", "ksh93",
                              "mksh", "csh",  "bsd-csh", "tcsh", NULL};

bool process_is_script(const Process *process)
{
    return process->runs_shell || g_strv_contains(SHELLS, process->name) ||
           g_str_equal(process->name, "slurm_script") || g_str_has_suffix(process->name, ".sh");
}

TrendKey trend_key(const char *owner, const char *name)
{
    TrendKey key;
    g_snprintf(key.text, sizeof key.text, "%s%s%s", owner ? owner : "", owner ? "/" : "", name);
    return key;
}

Growth history_growth(const History *history, const char *owner, const char *name, double since)
{
    const Trend *trend = g_hash_table_lookup(history->trends, trend_key(owner, name).text);
    Growth growth = {.first = NAN, .last = NAN};
    for (unsigned i = 0; trend && i < trend->count; i++)
        if (trend->rises[i].at >= since) {
            growth.samples++;
            growth.total += trend->rises[i].by;
            growth.first = fmin(growth.first, trend->rises[i].at);
            growth.last = trend->rises[i].at;
        }
    return growth;
}
