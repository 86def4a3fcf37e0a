/* Settings files: finding them, and reading them as people type and save them. */
#include <errno.h>
#include <fnmatch.h>
#include <ini.h>
#include <stdio.h>
#include <string.h>

#include "common/each.h"
#include "common/error.h"
#include "common/text.h"
#include "config/settings.h"
#include "config/values.h"

#define FILE_SIZE_MAX (1 << 20)
#define LINE_LENGTH_MAX 196 /* inih's line buffer is fixed when the library is built */

typedef struct {
    Config *config;
    const ConfigContext *context;
    const char *name;
    const char *rest;
    int line;
    bool limited, matched; /* by [match] */
    GError *error;
} Reading;

/* Hands inih one line without its indentation, which inih would take for a continued value. */
static char *next_line(char *buffer, int size, void *data)
{
    Reading *reading = data;
    if (!*reading->rest || reading->error)
        return NULL;
    size_t length = strcspn(reading->rest, "\r\n");
    g_autofree char *line = g_strndup(reading->rest, length);
    reading->rest += length + (reading->rest[length] == '\r');
    reading->rest += *reading->rest == '\n';
    reading->line++;
    for (char *space; (space = strstr(line, "\xC2\xA0"));) /* no-break spaces come with text from web pages */
        space[0] = space[1] = ' ';
    for (char *at = line; *at; at++)
        if (strchr("#;", *at) && (at == line || g_ascii_isspace(at[-1]))) {
            *at = '\0';
            break;
        }
    if (g_strlcpy(buffer, g_strstrip(line), size) > LINE_LENGTH_MAX) {
        (void)FAIL(&reading->error,
                   "%s:%d: the line is longer than %d bytes; repeat the key to continue a list",
                   reading->name, reading->line, LINE_LENGTH_MAX);
        return NULL;
    }
    const char *close = *line == '[' ? strchr(line, ']') : NULL;
    if (close && close[1] && !strchr("#;", close[1])) { /* inih would drop the rest without a word */
        (void)FAIL(&reading->error, "%s:%d: a [section] needs a line to itself", reading->name,
                   reading->line);
        return NULL;
    }
    return buffer;
}

static bool match_hosts(Reading *reading, const char *key, const char *value, GError **error)
{
    if (g_ascii_strcasecmp(key, "hosts") != 0)
        return FAIL(error, "there is no such key in [match]; the nearest is hosts");
    const char *host = reading->context->hostname;
    g_autofree char *short_name = g_strndup(host, strcspn(host, "."));
    g_auto(GStrv) patterns = value_list(value);
    reading->limited = true;
    for (char **pattern = patterns; *pattern; pattern++) {
        /* As a wildcard, Slurm's gpu[01-16] would match other hosts than the ones meant. */
        if (strchr(*pattern, '[') && g_regex_match_simple("\\[[^]]*(\\d\\d-|-\\d\\d|$)", *pattern, 0, 0))
            return FAIL(error, "\"%s\" looks like a host range; use wildcards such as gpu0[1-9] gpu1[0-6]",
                        *pattern);
        if (!value_pattern(*pattern, error))
            return false;
        reading->matched |=
            fnmatch(*pattern, host, FNM_CASEFOLD) == 0 || fnmatch(*pattern, short_name, FNM_CASEFOLD) == 0;
    }
    return patterns[0] || FAIL(error, "it needs a value, such as gpu*");
}

static int take_pair(void *data, const char *typed_section, const char *key, const char *typed_value)
{
    Reading *reading = data;
    g_autofree char *section = g_strstrip(g_ascii_strdown(typed_section, -1));
    size_t quotes = value_is_quoted(typed_value);
    g_autofree char *value = g_strstrip(g_strndup(typed_value + quotes, strlen(typed_value) - 2 * quotes));
    bool taken = g_str_equal(section, "match") ? match_hosts(reading, key, value, &reading->error)
                                               : settings_apply(reading->config, section, key, value,
                                                                reading->context->check_ids, &reading->error);
    if (!taken)
        g_prefix_error(&reading->error, "%s:%d: %s: ", reading->name, reading->line, key);
    return taken;
}

static bool read_into(Reading *reading, GError **error)
{
    int bad_line = ini_parse_stream(next_line, reading, take_pair, reading);
    if (bad_line && !(reading->error && bad_line == reading->line)) {
        g_clear_error(&reading->error);
        return FAIL(error, "%s:%d: this is neither a [section] nor a line of the form key = value",
                    reading->name, bad_line);
    }
    if (!reading->error)
        return true;
    g_propagate_error(error, reading->error);
    return false;
}

bool config_parse(Config *config, const char *name, GString *content, const ConfigContext *context,
                  GError **error)
{
    if (!text_accept_file(content))
        return FAIL(error, "%s: the file holds NUL bytes, as UTF-16 does; save it as UTF-8", name);
    /* The trial finds [match] wherever it stands, and shows mistakes on every host. */
    g_autoptr(Config) scratch = config_new();
    Reading trial = {.config = scratch, .context = context, .name = name, .rest = content->str};
    Reading real = {.config = config, .context = context, .name = name, .rest = content->str};
    return read_into(&trial, error) && ((trial.limited && !trial.matched) || read_into(&real, error));
}

static bool read_file(Config *config, const char *path, bool required, const ConfigContext *context,
                      GError **error)
{
    FILE *file = fopen(path, "re");
    if (!file)
        return (errno == ENOENT && !required) || FAIL(error, "cannot read %s: %s", path, g_strerror(errno));
    g_autoptr(GString) content = g_string_sized_new(FILE_SIZE_MAX + 1);
    g_string_set_size(content, fread(content->str, 1, FILE_SIZE_MAX + 1, file));
    int failure = ferror(file) ? errno : 0;
    fclose(file);
    if (failure)
        return FAIL(error, "cannot read %s: %s", path, g_strerror(failure));
    if (content->len > FILE_SIZE_MAX)
        return FAIL(error, "%s: the file is larger than 1 MiB", path);
    return config_parse(config, path, content, context, error);
}

bool config_read(Config *config, const char *path, bool required, const ConfigContext *context,
                 GError **error)
{
    if (!read_file(config, path, required, context, error))
        return false;
    g_autofree char *parent = g_path_get_dirname(path);
    g_autofree char *folder = g_build_filename(parent, "conf.d", NULL);
    if (!g_file_test(folder, G_FILE_TEST_IS_DIR))
        return true;
    g_autoptr(GDir) listing = g_dir_open(folder, 0, error);
    if (!listing)
        return false;
    g_autoptr(GPtrArray) paths = g_ptr_array_new_with_free_func(g_free);
    for (const char *name; (name = g_dir_read_name(listing));)
        if (*name != '.' && g_str_has_suffix(name, ".conf"))
            g_ptr_array_add(paths, g_build_filename(folder, name, NULL));
    g_ptr_array_sort(paths, text_compare_naturally);
    EACH(const char, drop_in, paths)
        if (!read_file(config, drop_in, true, context, error))
            return false;
    return true;
}
