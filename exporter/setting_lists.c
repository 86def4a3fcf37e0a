#include "exporter/setting_lists.h"

#include <math.h>
#include <string.h>

#define LIST_ENTRIES 16 /* as many as the rules unpack */
#define LIST_BYTES 1000 /* a list ends past this, since stores limit the length of a label */

/* Their defaults follow the free memory at boot, so like nodes differ by a little. */
static const char *const VARYING_SYSCTLS[] = {"net.ipv4.tcp_mem",   "net.ipv4.udp_mem",   "fs.file-max",
                                              "kernel.threads-max", "vm.min_free_kbytes", NULL};

typedef struct {
    Series *series;
    GString *text;
    unsigned entries;
} List;

static void end_list(List *list)
{
    if (list->entries > 0)
        ADD(list->series, M_SETTINGS, 1, list->text->str);
    g_string_truncate(list->text, 0);
    list->entries = 0;
}

static void append_field(GString *text, const char *field, const char *reserved, char end)
{
    gsize start = text->len;
    g_strdelimit(g_string_append(text, field)->str + start, reserved, '_');
    g_string_append_c(text, end);
}

/* An empty value is unknown. */
static void add_text(List *list, const char *setting, const char *subject, const char *value)
{
    if (!*value)
        return;
    append_field(list->text, setting, "", '|');
    append_field(list->text, subject, "|;", '|');
    append_field(list->text, value, ";", ';');
    if (++list->entries == LIST_ENTRIES || list->text->len > LIST_BYTES)
        end_list(list);
}

static void add_number(List *list, const char *setting, const char *subject, double value)
{
    char text[G_ASCII_DTOSTR_BUF_SIZE];
    if (!isnan(value))
        add_text(list, setting, subject, series_value_text(text, value));
}

static void add_limit(List *list, LimitKind kind, const char *subject, double value)
{
    static const char *const settings[LIMIT_COUNT] = {"memlock limit", "open files limit", "stack limit",
                                                      "processes limit (nearest power of 2)"};
    /* The kernel's default for processes follows the free memory too. */
    add_number(list, settings[kind], subject, kind == LIMIT_PROCESSES ? exp2(round(log2(value))) : value);
}

static void add_scheduler(List *list, const Facts *facts)
{
    EACH_VALUE(const Daemon, daemon, facts->daemons) {
        Phrase soft = text_phrase("%s soft", daemon->name), hard = text_phrase("%s hard", daemon->name);
        for (LimitKind kind = 0; daemon->process && kind < LIMIT_COUNT; kind++) {
            add_limit(list, kind, soft.text, daemon->process->limits[kind].soft);
            add_limit(list, kind, hard.text, daemon->process->limits[kind].hard);
        }
    }
    for (LimitKind kind = 0; facts->slurm.known && kind < LIMIT_COUNT; kind++)
        add_number(list, "Slurm propagates", LIMIT_NAMES[kind].name, facts->slurm.propagated >> kind & 1);
}

static void add_sysctl(List *list, const Sysctl *sysctl)
{
    const char *value = sysctl->value;
    if (!strchr(value, ' ') || !sysctl_is_numeric(sysctl)) {
        add_text(list, "sysctl", sysctl->name, value);
        return;
    }
    double number;
    for (unsigned index = 0; !isnan(number = text_number_at(value, index)); index++)
        add_number(list, "sysctl", text_phrase("%s:%u", sysctl->name, index).text, number);
}

/* A node has one vote for a board's firmware, however many such boards it holds. */
static void add_firmware(List *list, const Facts *facts, const Device *device)
{
    EACH(const Device, earlier, facts->devices) {
        if (earlier == device && *device->board)
            add_text(list, "firmware", device->board, device->firmware);
        if (g_str_equal(earlier->board, device->board) && g_str_equal(earlier->firmware, device->firmware))
            return;
    }
}

static void add_nics(List *list, const Facts *facts, bool ports_listed)
{
    double active = 0;
    EACH(const Device, device, facts->devices) {
        add_firmware(list, facts, device);
        if (!device->readable) {
            active = NAN;
            continue;
        }
        EACH_VALUE(const Port, port, device->ports)
            if (port_is_active(port)) {
                active++;
                add_number(list, "rate in Gb/s", port->name, port->rate);
                add_number(list, "MTU", port->name, port->mtu);
            }
    }
    add_number(list, "active ports", "", ports_listed ? active : NAN);
    EACH(const Netdev, netdev, facts->netdevs)
        if (netdev->physical && netdev->up == 1 && facts->netdevs_readable)
            add_number(list, "MTU", netdev->name, netdev->mtu);
}

/* What differs most often comes last, so that like nodes share the other lists. */
void add_setting_lists(Series *series, const Facts *facts, bool ports_listed)
{
    g_autoptr(GString) text = g_string_sized_new(LIST_BYTES);
    List list = {series, text, 0};
    EACH(const Sysctl, sysctl, facts->network.sysctls)
        if (!g_strv_contains(VARYING_SYSCTLS, sysctl->name))
            add_sysctl(&list, sysctl);
    add_scheduler(&list, facts);
    add_text(&list, "kernel", "", facts->identity.kernel);
    add_nics(&list, facts, ports_listed);
    end_list(&list);
}
