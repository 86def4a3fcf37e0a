#include "common/cpus.h"

#include <stdlib.h>
#include <string.h>

/* hwloc's own parser takes "0-" as endless and allocates for any number, so input is bounded here. */
bool cpus_parse(const char *list, CpuSet *cpus)
{
    hwloc_bitmap_zero(cpus);
    while (list && g_ascii_isdigit(*list)) {
        char *end;
        unsigned long first = strtoul(list, &end, 10), last = first;
        if (end[0] == '-' && g_ascii_isdigit(end[1]))
            last = strtoul(end + 1, &end, 10);
        if (last < first || last >= CPUS_MAX)
            return false;
        hwloc_bitmap_set_range(cpus, first, (int)last);
        if (*end != ',')
            return *end == '\0' || *end == '\n';
        list = end + 1;
    }
    return false;
}

Phrase cpus_text(const CpuSet *cpus)
{
    Phrase phrase;
    if (hwloc_bitmap_list_snprintf(phrase.text, sizeof phrase.text, cpus) >= (int)sizeof phrase.text) {
        char *cut = memrchr(phrase.text, ',', sizeof phrase.text - sizeof ",...");
        if (cut)
            memcpy(cut, ",...", sizeof ",...");
    }
    return phrase;
}

char *cpus_list(const CpuSet *cpus)
{
    size_t size = hwloc_bitmap_list_snprintf(NULL, 0, cpus) + 1;
    char *list = g_malloc(size);
    hwloc_bitmap_list_snprintf(list, size, cpus);
    return list;
}
