#include "dnstide/base/macros.h"
#include "dnstide/base/units.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

#include <cmocka.h>

static void values_are_read_exactly(void **state)
{
    (void)state;
    const struct {
        const char *text;
        duration_ns_t value;
    } durations[] = {{"30", 30 * NS_PER_S}, {"0.1s", 100 * NS_PER_MS}, {".5ms", 500 * NS_PER_US},
                     {"200us", 200000},     {"5m", 300 * NS_PER_S},    {"0", 0}};
    for (size_t i = 0; i < COUNT_OF(durations); i++) {
        duration_ns_t value = -1;
        assert_true(units_parse_duration(durations[i].text, &value));
        assert_int_equal(value, durations[i].value);
    }
    double number = 0;
    uint64_t count = 0;
    assert_true(units_parse_rate("1.5M", &number) && number == 1500000);
    assert_true(units_parse_share("0.1%", &number) && number == 0.001);
    assert_true(units_parse_count("9007199254740993", &count) && count == 9007199254740993U);
    assert_false(units_parse_count("1.5", &count));
    assert_false(units_parse_share("10", &number));
}

static void anything_else_is_refused(void **state)
{
    (void)state;
    const char *wrong[] = {"",
                           ".",
                           "-1",
                           "1,5",
                           "1e3",
                           "0x10",
                           "nan",
                           "inf",
                           "1xs",
                           "1.2.3",
                           " 1",
                           "1 ",
                           "99999999999999999999999999999999"};
    for (size_t i = 0; i < COUNT_OF(wrong); i++) {
        duration_ns_t duration = 0;
        double number = 0;
        uint64_t count = 0;
        assert_false(units_parse_duration(wrong[i], &duration));
        assert_false(units_parse_rate(wrong[i], &number));
        assert_false(units_parse_share(wrong[i], &number));
        assert_false(units_parse_count(wrong[i], &count));
    }
}

static void a_time_is_the_same_however_written(void **state)
{
    (void)state;
    const char *same[] = {"1893456000.25", "2030-01-01T00:00:00.25Z", "2030-01-01t00:00:00.250z",
                          "2030-01-01 05:30:00.25+05:30", "2029-12-31T16:00:00.25-08:00"};
    time_ns_t wall = 0;
    for (size_t i = 0; i < COUNT_OF(same); i++) {
        assert_true(units_parse_time(same[i], &wall));
        assert_int_equal(wall, 1893456000 * NS_PER_S + 250 * NS_PER_MS);
    }
    assert_false(units_parse_time("2030-01-01T00:00:00", &wall));
    assert_false(units_parse_time("2030-02-30T00:00:00Z", &wall));
}

static void rounding_never_claims_none_or_all(void **state)
{
    (void)state;
    assert_string_equal(units_duration(999600).text, "1 ms");
    assert_string_equal(units_duration(1250000).text, "1.25 ms");
    assert_string_equal(units_rate(12500).text, "12.5k");
    assert_string_equal(units_share(1e-7).text, "0.00001%");
    assert_string_equal(units_share(0.99998).text, "99.998%");
    assert_string_equal(units_share(1).text, "100%");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(values_are_read_exactly),
        cmocka_unit_test(anything_else_is_refused),
        cmocka_unit_test(a_time_is_the_same_however_written),
        cmocka_unit_test(rounding_never_claims_none_or_all),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
