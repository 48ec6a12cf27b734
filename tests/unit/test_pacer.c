#include "dnstide/engine/pacer.h"

#include <math.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

#include <cmocka.h>

static void lanes_together_walk_the_schedule_of_one(void **state)
{
    (void)state;
    for (int poisson = 0; poisson < 2; poisson++) {
        pacer_config_t config = {.rate = 777.7, .poisson = poisson, .seed = 5, .lanes = 1};
        pacer_t one;
        pacer_t lanes[3];
        pacer_start(&one, &config, NS_PER_S, 0);
        for (config.lanes = 3; config.lane < 3; config.lane++) {
            pacer_start(&lanes[config.lane], &config, NS_PER_S, 0);
        }
        for (int turn = 0; turn < 3000; turn++) {
            assert_int_equal(lanes[turn % 3].due_ns, one.due_ns);
            pacer_advance(&lanes[turn % 3]);
            pacer_advance(&one);
        }
    }
}

static void no_error_builds_up_in_a_month(void **state)
{
    (void)state;
    pacer_t pacer;
    pacer_start(&pacer, &(pacer_config_t){.rate = 30000, .lanes = 1}, 0, 2 * NS_PER_S);
    assert_int_equal(pacer_skip(&pacer, 0), 60000);
    assert_int_equal(pacer_skip(&pacer, 2592000 * NS_PER_S), 2592000ULL * 30000);
    assert_int_equal(pacer.due_ns, 2592000 * NS_PER_S);
}

static void poisson_gaps_are_exponential(void **state)
{
    (void)state;
    pacer_t pacer;
    pacer_start(&pacer, &(pacer_config_t){.rate = 1000, .poisson = true, .lanes = 1}, 0, 0);
    int above_mean = 0;
    for (int turn = 0; turn < 100000; turn++) {
        time_ns_t before = pacer.due_ns;
        pacer_advance(&pacer);
        above_mean += pacer.due_ns - before > NS_PER_MS;
    }
    assert_in_range(pacer.due_ns, 99 * NS_PER_S, 101 * NS_PER_S);
    assert_true(fabs(above_mean / 1e5 - exp(-1)) < 0.005);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(lanes_together_walk_the_schedule_of_one),
        cmocka_unit_test(no_error_builds_up_in_a_month),
        cmocka_unit_test(poisson_gaps_are_exponential),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
