#include "exporter/settings_hash.h"

#include <math.h>
#include <string.h>

/* As many as a metric's value holds exactly. */
#define HASH_BYTES 6

/* Their defaults follow the free memory at boot, so they would give each node a hash of its own. */
static const char *const VARYING_SYSCTLS[] = {"net.ipv4.tcp_mem",   "net.ipv4.udp_mem",   "fs.file-max",
                                              "kernel.threads-max", "vm.min_free_kbytes", NULL};

static void add_text(GChecksum *sum, const char *text)
{
    g_checksum_update(sum, (const guchar *)text, (gssize)strlen(text) + 1);
}

static void add_number(GChecksum *sum, double number)
{
    g_checksum_update(sum, (const guchar *)&number, sizeof number);
}

static void add_limits(GChecksum *sum, const Limit limits[LIMIT_COUNT])
{
    for (LimitKind kind = 0; kind < LIMIT_COUNT; kind++) {
        bool varies = kind == LIMIT_PROCESSES;
        add_number(sum, varies ? round(log2(limits[kind].soft)) : limits[kind].soft);
        add_number(sum, varies ? round(log2(limits[kind].hard)) : limits[kind].hard);
    }
}

static void add_device(GChecksum *sum, const Device *device)
{
    add_text(sum, device->board);
    add_text(sum, device->firmware);
    add_number(sum, device->readable);
    if (!device->readable)
        return;
    EACH_VALUE(const Port, port, device->ports)
        if (port_is_active(port)) {
            add_text(sum, port->name);
            add_number(sum, port->rate);
            add_number(sum, port->mtu);
        }
}

double settings_hash(const Facts *facts, bool ports_listed)
{
    g_autoptr(GChecksum) sum = g_checksum_new(G_CHECKSUM_MD5);
    add_text(sum, facts->identity.kernel);
    EACH_VALUE(const Daemon, daemon, facts->daemons)
        if (daemon->process) {
            add_text(sum, daemon->name);
            add_limits(sum, daemon->process->limits);
        }
    add_number(sum, facts->slurm.known ? (double)facts->slurm.propagated : -1);
    EACH(const Sysctl, sysctl, facts->network.sysctls)
        if (!g_strv_contains(VARYING_SYSCTLS, sysctl->name)) {
            add_text(sum, sysctl->name);
            add_text(sum, sysctl->value);
        }
    add_number(sum, ports_listed);
    EACH(const Device, device, facts->devices)
        add_device(sum, device);
    EACH(const Netdev, netdev, facts->netdevs)
        if (netdev->physical && netdev->up == 1 && facts->netdevs_readable) {
            add_text(sum, netdev->name);
            add_number(sum, netdev->mtu);
        }

    guint8 digest[16];
    gsize size = sizeof digest;
    g_checksum_get_digest(sum, digest, &size);
    double hash = 0;
    for (int i = 0; i < HASH_BYTES; i++)
        hash = hash * 256 + digest[i];
    return hash;
}
