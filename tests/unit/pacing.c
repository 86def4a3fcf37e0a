/* How often things are read, on a made-up clock. */
#include <math.h>

#include "agent/pacing.h"
#include "collectors/refresh.h"
#include "tests/unit/unit.h"

#define SETTLE_TIME 10

TEST(probes_stay_under_a_hundredth_of_a_core_however_steps_arrive)
{
    g_autoptr(GRand) dice = g_rand_new_with_seed(SEED);
    for (int round = 0; round < 20; round++) {
        Pacing pacing = {0};
        double now = 0, spent = 0, dearest = g_rand_double_range(dice, 0.001, 0.5);
        while (now < 3600) {
            double cost = g_rand_double_range(dice, 0, dearest);
            spent += cost;
            now += cost;
            double wait = pacing_next_wait(&pacing, now, cost, g_rand_boolean(dice), SETTLE_TIME);
            now += isfinite(wait) && wait <= PROBE_GAP ? wait : pacing_first_wait(&pacing, now);
        }
        assert_true(spent / now < 0.01);
    }
}

TEST(probes_end_even_if_a_step_never_settles)
{
    Pacing pacing = {0};
    double now = 1000, wait = pacing_first_wait(&pacing, now);
    int probes = 0;
    for (; isfinite(wait) && probes < 100; probes++)
        wait = pacing_next_wait(&pacing, now += wait, 0.001, true, SETTLE_TIME);
    assert_in_range(probes, 10, 40);
    assert_true(now >= 1000 + SETTLE_TIME);
}

TEST(a_fact_is_read_at_least_in_every_eighth_sample_and_in_the_end_no_more_often)
{
    enum { CYCLES = 10 * REFRESH_PERIOD };
    g_autoptr(GRand) dice = g_rand_new_with_seed(SEED);
    Schedule schedule = {.interval = 15, .settle_time = SETTLE_TIME};
    for (int round = 0; round < 300; round++) {
        Refresh refresh = refresh_new(&schedule);
        int last = -1, late_reads = 0;
        for (int cycle = 0; cycle < CYCLES; cycle++, schedule.cycle++) {
            assert_in_range(cycle - last, 1, cycle < 3 ? 1 : REFRESH_PERIOD);
            if (!refresh_is_due(&schedule, &refresh, cycle * schedule.interval))
                continue;
            refresh_done(&schedule, &refresh, g_rand_int_range(dice, 0, 1 + round % 4),
                         cycle * schedule.interval);
            last = cycle;
            late_reads += cycle >= REFRESH_PERIOD;
        }
        assert_int_equal(late_reads, CYCLES / REFRESH_PERIOD - 1);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(probes_stay_under_a_hundredth_of_a_core_however_steps_arrive),
        cmocka_unit_test(probes_end_even_if_a_step_never_settles),
        cmocka_unit_test(a_fact_is_read_at_least_in_every_eighth_sample_and_in_the_end_no_more_often),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
