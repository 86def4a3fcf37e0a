#include "checks/device_lists.h"

#include <fnmatch.h>
#include <string.h>

const ListSyntax LIST_SYNTAXES[] = {
    {VAR_UCX_NET_DEVICES, ",", FABRIC_OTHER, NAMES_UCX, VAR_UCX_IB_GID_INDEX},
    {VAR_NCCL_IB_HCA, ",", FABRIC_OTHER, NAMES_NCCL, VAR_NCCL_IB_GID_INDEX},
    {VAR_OMPI_MCA_btl_openib_if_include, ",", FABRIC_OTHER, NAMES_EXACT, VAR_NONE},
    {VAR_MV2_IBA_HCA, ":,", FABRIC_OTHER, NAMES_EXACT, VAR_NONE},
    {VAR_FI_VERBS_DEVICE_NAME, ",", FABRIC_OTHER, NAMES_PREFIXES, VAR_NONE},
    {VAR_FI_EFA_IFACE, ",", FABRIC_EFA, NAMES_EXACT, VAR_NONE},
    {VAR_FI_CXI_DEVICE_NAME, ",", FABRIC_SLINGSHOT, NAMES_EXACT, VAR_NONE},
    {VAR_PSM3_NIC, "", FABRIC_OTHER, NAMES_GLOB, VAR_NONE},
    {VAR_HFI_UNIT, "", FABRIC_OMNI_PATH, NAMES_UNIT, VAR_NONE},
    {0},
};

DeviceList device_list_parse(const ListSyntax *syntax, const char *value)
{
    DeviceList list = {syntax, .exact = syntax->style != NAMES_PREFIXES};
    value = value ? value : "";
    if (syntax->style == NAMES_UCX || syntax->style == NAMES_NCCL)
        value += list.excludes = *value == '^';
    if (syntax->style == NAMES_NCCL)
        value += list.exact = *value == '=';
    /* PSM3 numbers its units in an order of its own. */
    bool automatic = syntax->style == NAMES_GLOB   ? g_str_equal(value, "any") || !isnan(text_number(value))
                     : syntax->style == NAMES_UNIT ? text_index(value) < 0
                                                   : syntax->style != NAMES_NCCL && g_str_equal(value, "all");
    list.entries = text_words(automatic ? "" : value, syntax->separators);
    return list;
}

void device_list_clear(DeviceList *list)
{
    g_strfreev(list->entries);
}

/* mlx5_[0-2] */
static bool range_holds(const char *pattern, const char *name)
{
    const char *open = strchr(pattern, '['), *close = open ? strchr(open, ']') : NULL;
    const char *dash = close ? memchr(open, '-', close - open) : NULL;
    if (!dash || strncmp(pattern, name, open - pattern) != 0)
        return false;
    const char *digits = name + (open - pattern);
    double number = text_number(text_phrase("%.*s", (int)strspn(digits, G_CSET_DIGITS), digits).text);
    return number >= text_number(open + 1) && number <= text_number(dash + 1) &&
           g_str_equal(close + 1, digits + strspn(digits, G_CSET_DIGITS));
}

bool device_list_entry_names(const DeviceList *list, const char *entry, const char *device, int port)
{
    if (list->syntax->style == NAMES_GLOB)
        return strchr(entry, '(') ||
               fnmatch(entry, device, FNM_CASEFOLD) == 0; /* extended globs can take ages */
    if (list->syntax->style == NAMES_UNIT)
        return !g_str_has_prefix(device, "hfi1_") ||
               text_index(device + strlen("hfi1_")) == text_index(entry);
    size_t length = strcspn(entry, ":");
    double wanted = entry[length] ? text_number(entry + length + 1) : NAN;
    if (port && wanted >= 0 && wanted != port)
        return false;
    if (strncmp(entry, device, length) == 0 && (!list->exact || !device[length]))
        return true;
    g_autofree char *name = g_strndup(entry, length);
    return list->syntax->style == NAMES_UCX && (g_str_equal(name, "all") || range_holds(name, device));
}

bool device_list_selects(const DeviceList *list, const char *device, int port)
{
    for (char **entry = list->entries; *entry; entry++)
        if (device_list_entry_names(list, *entry, device, port))
            return !list->excludes;
    return list->excludes || !list->entries[0];
}
