/* Whether threads or ranks can each be given a CPU of their own mask. `masks` holds CpuSet. */
#pragma once

#include "common/cpus.h"

/* The CPUs of any set of masks that has more members than CPUs; empty if there is none. The caller frees it.
 * `matched`, if not NULL, gets how many masks can have a CPU to themselves at once. */
CpuSet *cpus_oversubscribed(const GPtrArray *masks, unsigned *matched);

/* The CPUs of any set of masks that has at least twice as many members as CPUs. */
CpuSet *cpus_doubly_subscribed(const GPtrArray *masks);
