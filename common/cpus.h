/* Sets of CPUs, and of other small numbers such as ranks. */
#pragma once

#include <hwloc/bitmap.h>

#include "common/text.h"

typedef struct hwloc_bitmap_s CpuSet;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(CpuSet, hwloc_bitmap_free)

#define CPUS_MAX 8192 /* the kernel's largest NR_CPUS */

/* Reads a kernel list such as "0-3,8", up to the end of the line. False if it is empty or malformed. */
bool cpus_parse(const char *list, CpuSet *cpus);

/* The list in the kernel's form, ending in "..." where it is too long for a phrase. */
Phrase cpus_text(const CpuSet *cpus);

/* The whole list; the caller frees it. */
char *cpus_list(const CpuSet *cpus);
