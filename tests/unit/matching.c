/* checks/matching.c against Hall's theorem, worked out over every set of CPUs. */
#include "checks/matching.h"
#include "tests/unit/unit.h"

enum { CPUS = 7, MASKS_MAX = 16, ROUNDS = 4000 };
enum { STRIDE = 21 }; /* spreads the CPUs over several words of a bitmap */

typedef struct {
    unsigned masks[MASKS_MAX], count;
} Case;

static CpuSet *spread(unsigned bits)
{
    CpuSet *cpus = hwloc_bitmap_alloc();
    for (unsigned cpu = 0; cpu < CPUS; cpu++)
        if (bits >> cpu & 1)
            hwloc_bitmap_set(cpus, cpu * STRIDE);
    return cpus;
}

static GPtrArray *new_masks(void)
{
    return g_ptr_array_new_with_free_func((GDestroyNotify)hwloc_bitmap_free);
}

static Case random_case(GRand *dice, GPtrArray *masks)
{
    Case made = {.count = g_rand_int_range(dice, 0, MASKS_MAX + 1)};
    int cpus = g_rand_int_range(dice, 1, CPUS + 1), width = g_rand_int_range(dice, 1, 5);
    for (unsigned i = 0; i < made.count; i++) {
        for (int bits = g_rand_int_range(dice, 1, width + 1); bits > 0; bits--)
            made.masks[i] |= 1U << g_rand_int_range(dice, 0, cpus);
        g_ptr_array_add(masks, spread(made.masks[i]));
    }
    return made;
}

/* How many more masks are confined to the set than it has seats. */
static int excess(const Case *tried, unsigned set, int seats)
{
    int confined = 0;
    for (unsigned i = 0; i < tried->count; i++)
        confined += (tried->masks[i] & ~set) == 0;
    return confined - seats * __builtin_popcount(set);
}

/* The sets with the greatest excess are closed under union and intersection. */
typedef struct {
    int excess;
    unsigned smallest, largest;
} Worst;

static Worst worst_sets(const Case *tried, int seats)
{
    Worst worst = {0};
    for (unsigned set = 1; set < 1U << CPUS; set++) {
        int over = excess(tried, set, seats);
        if (over > worst.excess)
            worst = (Worst){over, set, set};
        else if (over == worst.excess)
            worst = (Worst){over, worst.smallest & set, worst.largest | set};
    }
    return worst;
}

static void assert_cpus(CpuSet *found, const char *wanted)
{
    Phrase text = cpus_text(found);
    hwloc_bitmap_free(found);
    assert_string_equal(text.text, wanted);
}

TEST(oversubscribed_cpus_are_the_smallest_set_with_the_greatest_excess)
{
    g_autoptr(GRand) dice = g_rand_new_with_seed(SEED);
    unsigned faulty = 0;
    for (int round = 0; round < ROUNDS; round++) {
        g_autoptr(GPtrArray) masks = new_masks();
        Case tried = random_case(dice, masks);
        Worst worst = worst_sets(&tried, 1);
        g_autoptr(CpuSet) wanted = spread(worst.smallest);
        unsigned matched;
        assert_cpus(cpus_oversubscribed(masks, &matched), cpus_text(wanted).text);
        assert_int_equal(matched, tried.count - worst.excess);
        faulty += worst.excess > 0;
    }
    assert_in_range(faulty, ROUNDS / 10, ROUNDS - ROUNDS / 10);
}

TEST(doubly_subscribed_cpus_are_the_largest_set_with_the_greatest_excess)
{
    g_autoptr(GRand) dice = g_rand_new_with_seed(SEED);
    unsigned faulty = 0;
    for (int round = 0; round < ROUNDS; round++) {
        g_autoptr(GPtrArray) masks = new_masks();
        Case tried = random_case(dice, masks);
        Worst worst = worst_sets(&tried, 2);
        g_autoptr(CpuSet) wanted = spread(worst.largest);
        assert_cpus(cpus_doubly_subscribed(masks), cpus_text(wanted).text);
        faulty += worst.largest != 0;
    }
    assert_in_range(faulty, ROUNDS / 10, ROUNDS - ROUNDS / 10);
}

static void add_range(GPtrArray *masks, int first, int last)
{
    CpuSet *cpus = hwloc_bitmap_alloc();
    hwloc_bitmap_set_range(cpus, first, last);
    g_ptr_array_add(masks, cpus);
}

TEST(a_chain_over_the_largest_machine_is_moved_along_whole)
{
    g_autoptr(GPtrArray) masks = new_masks();
    for (int cpu = 0; cpu < CPUS_MAX - 1; cpu++)
        add_range(masks, cpu, cpu + 1);
    add_range(masks, 0, 0);
    assert_cpus(cpus_oversubscribed(masks, NULL), "");
    add_range(masks, 0, 0);
    assert_cpus(cpus_oversubscribed(masks, NULL), "0");
}

TEST(ten_thousand_threads_on_one_package)
{
    g_autoptr(GPtrArray) masks = new_masks();
    for (int thread = 0; thread < 10000; thread++)
        add_range(masks, 0, 127);
    add_range(masks, 0, 255);
    unsigned matched;
    assert_cpus(cpus_oversubscribed(masks, &matched), "0-127");
    assert_int_equal(matched, 129);
    assert_cpus(cpus_doubly_subscribed(masks), "0-127");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(oversubscribed_cpus_are_the_smallest_set_with_the_greatest_excess),
        cmocka_unit_test(doubly_subscribed_cpus_are_the_largest_set_with_the_greatest_excess),
        cmocka_unit_test(a_chain_over_the_largest_machine_is_moved_along_whole),
        cmocka_unit_test(ten_thousand_threads_on_one_package),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
