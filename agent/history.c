#include "agent/history.h"

#include <string.h>

#define PORTS_REMEMBERED_MAX 1024

typedef struct {
    History *history;
    const Facts *facts;
    const Config *config;
    bool changed;
} Update;

History *history_new(double interval)
{
    History *history = g_new0(History, 1);
    history->interval = interval;
    GHashTable **tables[] = {&history->trends, &history->ports, &history->daemons, &history->jobs};
    for (size_t i = 0; i < G_N_ELEMENTS(tables); i++)
        *tables[i] = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
    return history;
}

void history_free(History *history)
{
    g_hash_table_unref(history->trends);
    g_hash_table_unref(history->ports);
    g_hash_table_unref(history->daemons);
    g_hash_table_unref(history->jobs);
    g_free(history);
}

static Trend *trend_for(Update *update, const char *owner, const char *name, double first_value)
{
    TrendKey key = trend_key(owner, name);
    Trend *trend = g_hash_table_lookup(update->history->trends, key.text);
    if (!trend) {
        trend = g_new0(Trend, 1);
        trend->value = first_value;
        g_hash_table_insert(update->history->trends, g_strdup(key.text), trend);
        update->changed = true;
    }
    return trend;
}

/* A counter that falls was reset, which is no rise. */
static void move_trend(Update *update, Trend *trend, double value)
{
    if (value > trend->value) {
        if (trend->count == TREND_RISES_MAX)
            memmove(trend->rises, trend->rises + 1, --trend->count * sizeof *trend->rises);
        trend->rises[trend->count].at = update->facts->now;
        trend->rises[trend->count++].by = value - trend->value;
    }
    update->changed |= value != trend->value;
    trend->value = value;
}

static void follow(Update *update, const char *owner, const char *name, double value)
{
    if (!isnan(value))
        move_trend(update, trend_for(update, owner, name, value), value);
}

static Memory *memory_for(Update *update, GHashTable *table, const char *name)
{
    Memory *memory = g_hash_table_lookup(table, name);
    if (!memory) {
        memory = g_new(Memory, 1);
        *memory = (Memory){.gone_since = NAN, .best_rate = NAN, .owner = NAN};
        g_hash_table_insert(table, g_strdup(name), memory);
        update->changed = true;
    }
    return memory;
}

/* Returns whether it has just gone. */
static bool mark(Update *update, Memory *memory, bool present)
{
    bool was_present = isnan(memory->gone_since);
    if (present != was_present)
        memory->gone_since = present ? NAN : update->facts->now;
    memory->seen |= present;
    update->changed |= present != was_present;
    return was_present && !present;
}

static void follow_counters(Update *update, const Port *port)
{
    double errors = 0;
    unsigned read = 0;
    for (int i = 0; i < PORT_COUNTER_COUNT; i++)
        if (PORT_COUNTERS[i].kind == COUNTER_LINK_DOWN) {
            follow(update, port->name, TREND_LINK_DOWNED, port->counters[i]);
        } else if (PORT_COUNTERS[i].kind == COUNTER_LINK_ERROR && !isnan(port->counters[i])) {
            errors += port->counters[i];
            read |= 1U << i;
        }
    if (!read)
        return;
    /* A counter that can be read again adds its old count to the sum, which is no rise. */
    Trend *sum = trend_for(update, port->name, TREND_LINK_ERRORS, errors);
    Trend *parts = trend_for(update, port->name, TREND_ERRORS_READ, read);
    if (parts->value != read) {
        parts->value = read;
        sum->value = errors;
        update->changed = true;
    }
    move_trend(update, sum, errors);
}

static void follow_port(Update *update, const Device *device, const Port *port)
{
    follow_counters(update, port);
    GHashTable *ports = update->history->ports;
    if (!port_is_active(port) ||
        (g_hash_table_size(ports) >= PORTS_REMEMBERED_MAX && !g_hash_table_contains(ports, port->name)))
        return;
    Memory *memory = memory_for(update, ports, port->name);
    update->changed |= !(port->rate <= memory->best_rate) && !isnan(port->rate);
    memory->best_rate = fmax(memory->best_rate, port->rate);
    memory->virtual_function = device->virtual_function;
    memory->guid = device->guid;
}

/* A device that was renamed is not lost, and nor is a virtual function that went to a guest. */
static bool has_moved(const Facts *facts, const PortLookup *found, const Memory *memory)
{
    if (!found->known || facts_device(facts, found->device_name))
        return false;
    EACH(const Device, device, facts->devices)
        if (device->guid && device->guid == memory->guid)
            return true;
    return memory->virtual_function;
}

static gboolean review_port(gpointer name, gpointer memory, gpointer data)
{
    Update *update = data;
    PortLookup found = facts_port(update->facts, name);
    if (config_ignores_port(update->config, found.device_name, found.number) ||
        has_moved(update->facts, &found, memory))
        return update->changed = true;
    if (found.known && mark(update, memory, found.port && port_is_active(found.port))) {
        Trend *falls = trend_for(update, name, TREND_FALLS, 0);
        move_trend(update, falls, falls->value + 1);
    }
    return false;
}

static gboolean is_orphaned_trend(gpointer key, G_GNUC_UNUSED gpointer trend, gpointer data)
{
    const Update *update = data;
    if (!strchr(key, ':') || !strchr(key, '/'))
        return false;
    g_autofree char *port = g_strndup(key, strrchr(key, '/') - (char *)key);
    return !g_hash_table_contains(update->history->ports, port) && !facts_port(update->facts, port).port;
}

static void follow_job_listeners(Update *update)
{
    EACH(const Job, job, update->facts->jobs)
        if (job_full_listener(job)) {
            Trend *samples = trend_for(update, NULL, TREND_JOB_LISTENER_FULL, 0);
            move_trend(update, samples, samples->value + 1);
            return;
        }
}

static bool has_remains(const Facts *facts, const char *id)
{
    EACH_VALUE(const Stray, stray, facts->strays)
        if (g_str_equal(stray->job_id, id))
            return true;
    return facts_job(facts, id);
}

static void update_jobs(Update *update)
{
    const Facts *facts = update->facts;
    GHashTable *jobs = update->history->jobs;
    g_autoptr(GHashTable) running = g_hash_table_new(NULL, NULL);
    EACH(const Job, job, facts->jobs)
        if (job->scheduler != SCHEDULER_NONE && job->supervised) {
            Memory *memory = memory_for(update, jobs, job->id);
            /* Once the user's processes have ended, only root's are left to tell the owner by. */
            if (job->owner != memory->owner && (job->owner != 0 || isnan(memory->owner))) {
                memory->owner = job->owner;
                update->changed = true;
            }
            g_hash_table_add(running, memory);
        }
    GHashTableIter all;
    g_hash_table_iter_init(&all, jobs);
    for (gpointer id, memory; g_hash_table_iter_next(&all, &id, &memory);) {
        mark(update, memory, g_hash_table_contains(running, memory));
        if (facts->now - ((Memory *)memory)->gone_since > history_recent(update->history) &&
            !has_remains(facts, id)) {
            g_hash_table_iter_remove(&all);
            update->changed = true;
        }
    }
}

bool history_update(History *history, const Facts *facts, const Config *config)
{
    Update update = {history, facts, config, false};
    const Network *network = &facts->network;
    follow(&update, NULL, TREND_LISTEN_OVERFLOWS, network->listen_overflows);
    follow_job_listeners(&update);
    follow(&update, NULL, TREND_SOFTNET_DROPS, network->softnet_drops);
    for (size_t i = 0; i < G_N_ELEMENTS(network->neighbours); i++)
        follow(&update, network->neighbours[i].family, TREND_TABLE_FULLS, network->neighbours[i].table_fulls);
    EACH(const Device, device, facts->devices)
        if (device->readable)
            EACH_VALUE(const Port, port, device->ports)
                follow_port(&update, device, port);
    g_hash_table_foreach_remove(history->ports, review_port, &update);
    g_hash_table_foreach_remove(history->trends, is_orphaned_trend, &update);
    if (facts->processes_hidden)
        return update.changed;
    EACH_VALUE(const Daemon, daemon, facts->daemons) {
        Memory *memory = memory_for(&update, history->daemons, daemon->name);
        mark(&update, memory, daemon->process);
    }
    update_jobs(&update);
    return update.changed;
}
