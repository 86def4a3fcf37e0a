/* Bipartite matching by augmenting paths. The CPUs that a failed search visits are a set that breaks Hall's
 * condition. */
#include "checks/matching.h"

#include "common/each.h"

typedef struct {
    unsigned seats;       /* on each CPU */
    const CpuSet **taken; /* the mask in each seat, or NULL */
    CpuSet *full, *closed, *visited, *scratch;
} Matching;

/* Finds a seat for `mask`, moving others if need be. Without `commit`, only tells whether there is one. */
static bool seat(Matching *matching, const CpuSet *mask, bool commit)
{
    hwloc_bitmap_andnot(matching->scratch, mask, matching->full);
    int cpu = hwloc_bitmap_first(matching->scratch);
    if (cpu >= 0 && commit) {
        const CpuSet **seats = matching->taken + (size_t)cpu * matching->seats;
        unsigned at = 0;
        while (seats[at])
            at++;
        seats[at] = mask;
        if (at + 1 == matching->seats)
            hwloc_bitmap_set(matching->full, cpu);
    }
    if (cpu >= 0)
        return true;
    while (hwloc_bitmap_andnot(matching->scratch, mask, matching->visited) == 0 &&
           (cpu = hwloc_bitmap_first(matching->scratch)) >= 0) {
        hwloc_bitmap_set(matching->visited, cpu);
        for (unsigned at = 0; at < matching->seats; at++) {
            const CpuSet **taken = matching->taken + (size_t)cpu * matching->seats + at;
            if (seat(matching, *taken, commit)) {
                *taken = commit ? mask : *taken;
                return true;
            }
        }
    }
    return false;
}

/* No later search can get out of the CPUs that a failed one visited, so they stay closed. */
static bool search(Matching *matching, const CpuSet *mask, bool commit)
{
    hwloc_bitmap_copy(matching->visited, matching->closed);
    bool seated = seat(matching, mask, commit);
    if (!seated)
        hwloc_bitmap_copy(matching->closed, matching->visited);
    return seated;
}

static CpuSet *match(const GPtrArray *masks, unsigned seats, bool count_tight, unsigned *matched)
{
    int last = 0;
    EACH(const CpuSet, mask, masks)
        last = MAX(last, hwloc_bitmap_last(mask));
    g_autofree const CpuSet **taken = g_new0(const CpuSet *, (size_t)(last + 1) * seats);
    g_autoptr(CpuSet) full = hwloc_bitmap_alloc();
    g_autoptr(CpuSet) visited = hwloc_bitmap_alloc();
    g_autoptr(CpuSet) scratch = hwloc_bitmap_alloc();
    g_autoptr(CpuSet) one = hwloc_bitmap_alloc();
    Matching matching = {seats, taken, full, hwloc_bitmap_alloc(), visited, scratch};
    unsigned seated = 0;
    EACH(const CpuSet, mask, masks)
        seated += search(&matching, mask, true);
    /* A set that is exactly full is one where a further thread would find no seat. */
    for (int cpu = -1; count_tight && (cpu = hwloc_bitmap_next(full, cpu)) >= 0;) {
        hwloc_bitmap_only(one, cpu);
        search(&matching, one, false);
    }
    if (matched)
        *matched = seated;
    return matching.closed;
}

CpuSet *cpus_oversubscribed(const GPtrArray *masks, unsigned *matched)
{
    return match(masks, 1, false, matched);
}

CpuSet *cpus_doubly_subscribed(const GPtrArray *masks)
{
    return match(masks, 2, true, NULL);
}
