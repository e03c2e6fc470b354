#include "unit.h"

#include <math.h>

#include "base/buffer.h"
#include "base/random.h"
#include "report/html/axis.h"

static void expect_labels(Axis axis, const char *expected)
{
    Buffer text = {0};
    for (unsigned i = 0; i < axis.tick_count; i++)
        buffer_printf(&text, "%s%s", i ? "|" : "", axis_label(&axis, axis.ticks[i]).text);
    assert_string_equal(buffer_text(&text), expected);
    buffer_free(&text);
}

TEST(ticks_are_round)
{
    expect_labels(axis_fit(AXIS_COUNT, 0, 10000, 6), "0|2k|4k|6k|8k|10k");
    expect_labels(axis_fit(AXIS_COUNT, 0, 1.5e6, 4), "0|500k|1M|1.5M");
    expect_labels(axis_fit(AXIS_SHARE, 0, 0, 3), "0%|0.5%|1%");
    expect_labels(axis_fit(AXIS_CLOCK, 0, 150, 6), "0s|30s|1m|1m30s|2m|2m30s");
    expect_labels(axis_fit(AXIS_CLOCK, 0, 86400, 6), "0s|6h|12h|18h|24h");
    expect_labels(axis_fit(AXIS_LATENCY, 300, 4000, 6), "200 us|500 us|1 ms|2 ms|5 ms");
    expect_labels(axis_fit(AXIS_LATENCY, 0, 1e6, 4), "1 us|100 us|10 ms|1 s");
    expect_labels(axis_fit(AXIS_PERCENTILE, 1, 30000, 6), "p0|p90|p99|p99.9|p99.99");
    expect_labels(axis_fit(AXIS_PERCENTILE, 1, 1, 6), "p0|p90");
}

TEST(any_axis_covers_its_values_within_its_ticks)
{
    uint64_t seed = 1;
    for (int round = 0; round < 20000; round++) {
        AxisKind kind = (AxisKind)(round % (AXIS_PERCENTILE + 1));
        double least = pow(10, 7 * random_unit(random_next(&seed)));
        double most = least * pow(10, 6 * pow(random_unit(random_next(&seed)), 2));
        unsigned ticks = 2 + (unsigned)random_below(random_next(&seed), 14);
        Axis axis = axis_fit(kind, least, most, ticks);
        assert_true(axis.low <= least && axis.high >= most * (1 - 1e-8));
        assert_true(axis.tick_count <= ticks);
        assert_true(kind == AXIS_CLOCK || axis.tick_count >= 1);
        for (unsigned i = 1; i < axis.tick_count; i++)
            assert_true(axis_place(&axis, axis.ticks[i]) > axis_place(&axis, axis.ticks[i - 1]));
    }
}

TEST(no_data_still_gives_a_scale)
{
    for (AxisKind kind = AXIS_COUNT; kind <= AXIS_PERCENTILE; kind++) {
        Axis axis = axis_fit(kind, NAN, NAN, 5);
        assert_true(axis.low < axis.high && axis.tick_count >= 2);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(ticks_are_round),
        cmocka_unit_test(any_axis_covers_its_values_within_its_ticks),
        cmocka_unit_test(no_data_still_gives_a_scale),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
