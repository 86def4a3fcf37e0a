/* The table of settings. It drives parsing, the defaults and the reference. */
#pragma once

#include "config/config.h"

typedef enum {
    SETTING_DURATION,
    SETTING_SIZE,
    SETTING_COUNT,
    SETTING_NUMBER,
    SETTING_SWITCH,
    SETTING_TEXT,
    SETTING_PATH,
    SETTING_WORDS, /* this and those below are lists: lines add up, and an empty value clears */
    SETTING_SYSCTLS,
    SETTING_CHECKS,
    SETTING_PORTS,
    SETTING_RULE, /* any key is a sysctl's name */
} SettingKind;

typedef struct {
    const char *section, *key;
    SettingKind kind;
    size_t offset; /* in Config */
    const char *initial;
    double least, most; /* for durations, counts and numbers */
    const char *help;
} Setting;

extern const Setting SETTINGS[]; /* ends with a row of zeros */

/* `check_ids` may be NULL unless the setting lists checks. */
bool settings_apply(Config *config, const char *section, const char *key, const char *value,
                    const GPtrArray *check_ids, GError **error);
