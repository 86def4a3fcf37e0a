/* The input is a settings file. It must read the same from Windows, and as a snapshot keeps it. */
#include <math.h>

#include "common/each.h"
#include "config/settings.h"
#include "tests/fuzz/fuzz.h"

#define NAME "hpcvet.conf"

static Config *parse(const char *text, size_t length, GError **error)
{
    g_autoptr(GPtrArray) ids = g_ptr_array_new();
    g_ptr_array_add(ids, "port-down");
    g_ptr_array_add(ids, "ranks-unbound");
    g_autoptr(GString) content = g_string_new_len(text, (gssize)length);
    g_autoptr(Config) config = config_new();
    bool parsed = config_parse(config, NAME, content, &(ConfigContext){"gpu01.example", ids}, error);
    return parsed ? g_steal_pointer(&config) : NULL;
}

static void describe_item(GString *text, SettingKind kind, const void *item)
{
    const ExpectedPort *port = item;
    const SysctlRule *rule = item;
    if (kind == SETTING_PORTS)
        g_string_append_printf(text, " %s:%d@%g", port->device, port->port, port->rate);
    else if (kind == SETTING_RULE)
        g_string_append_printf(text, " %s %s %s", rule->name, rule->comparison, rule->value);
    else
        g_string_append_printf(text, " %s", (const char *)item);
}

/* All but [web], which a snapshot leaves out. */
static GString *describe(const Config *config)
{
    GString *text = g_string_new(NULL);
    for (const Setting *setting = SETTINGS; setting->key; setting++) {
        const void *field = G_STRUCT_MEMBER_P(config, setting->offset);
        if (g_str_equal(setting->section, "web"))
            continue;
        g_string_append_c(g_string_append(text, setting->key), '=');
        if (setting->kind <= SETTING_NUMBER) {
            double value = *(const double *)field;
            REQUIRE(value >= setting->least && (setting->kind == SETTING_SIZE || value <= setting->most));
            g_string_append_len(text, field, sizeof value);
        } else if (setting->kind == SETTING_SWITCH) {
            g_string_append(text, *(const bool *)field ? "yes" : "no");
        } else if (setting->kind < SETTING_WORDS) {
            g_string_append(text, *(char *const *)field ? *(char *const *)field : "");
        } else {
            EACH(const void, item, *(GPtrArray *const *)field)
                describe_item(text, setting->kind, item);
        }
    }
    return text;
}

static void require_same(const GString *content, const GString *wanted)
{
    g_autoptr(GError) error = NULL;
    g_autoptr(Config) config = parse(content->str, content->len, &error);
    g_assert_no_error(error);
    g_autoptr(GString) description = describe(config);
    REQUIRE(g_string_equal(description, wanted));
}

void fuzz_one(const char *text, size_t length)
{
    g_autoptr(GError) error = NULL;
    g_autoptr(Config) config = parse(text, length, &error);
    if (!config) {
        REQUIRE(error && g_str_has_prefix(error->message, NAME ":"));
        return;
    }
    g_autoptr(GString) description = describe(config);
    g_autoptr(GString) saved = saved_on_windows(text);
    require_same(saved, description);
    require_same(config->judging_text, description);
}
