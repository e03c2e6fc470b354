#include "unit.h"

#include <math.h>
#include <stdlib.h>

#include "base/memory.h"
#include "base/random.h"
#include "result/timeline.h"

static int by_value(const void *a, const void *b)
{
    return (*(const uint64_t *)a > *(const uint64_t *)b) -
           (*(const uint64_t *)a < *(const uint64_t *)b);
}

/* Spread over every order of magnitude up to an hour. */
static uint64_t draw_us(uint64_t *seed)
{
    return (uint64_t)exp(random_unit(random_next(seed)) * log(3.6e9));
}

TEST(percentiles_agree_with_sorting)
{
    const size_t sizes[] = {1, 2, 3, 100, 1000, 10000, 12345};
    const uint64_t per_million[] = {0, 500000, 900000, 990000, 999000, 999900, 1000000};
    for (uint64_t seed = 1, round = 0; round < COUNT_OF(sizes); round++) {
        size_t count = sizes[round];
        uint64_t *values = memory_new(count, sizeof *values);
        Histogram halves[2] = {0}, all = {0};
        double mean = 0;
        for (size_t i = 0; i < count; i++) {
            histogram_record(&halves[i % 2], values[i] = draw_us(&seed), 1);
            mean += (double)values[i] / (double)count;
        }
        for (size_t i = 0; i < 2; i++) {
            histogram_add(&all, &halves[i]);
            histogram_free(&halves[i]);
        }
        qsort(values, count, sizeof *values, by_value);
        for (size_t i = 0; i < COUNT_OF(per_million); i++) {
            size_t rank = (count * per_million[i] + 999999) / 1000000;
            uint64_t exact = values[rank ? rank - 1 : 0];
            assert_in_range((uint64_t)histogram_percentile_us(&all, (double)per_million[i] / 1e4),
                            exact, exact + exact / 1024);
        }
        Summary summary = histogram_summary(&all);
        assert_true(summary.min == (double)values[0] && summary.max == (double)values[count - 1]);
        assert_true(summary.p99_9 == histogram_percentile_us(&all, 99.9));
        assert_true(fabs(summary.mean - mean) <= mean / 2000);
        histogram_free(&all);
        free(values);
    }
}

TEST(no_samples_give_no_figures_and_one_gives_itself)
{
    Histogram histogram = {0};
    Summary none = histogram_summary(&histogram);
    assert_true(isnan(none.min) && isnan(none.mean) && isnan(none.stdev) && isnan(none.p50) &&
                isnan(none.max));
    histogram_record(&histogram, 123457, 1);
    Summary one = histogram_summary(&histogram);
    assert_true(one.min == 123457 && one.mean == 123457 && one.p99_99 == 123457 && one.stdev == 0);
    histogram_clear(&histogram);
    assert_true(isnan(histogram_percentile_us(&histogram, 50)));
    histogram_free(&histogram);
}

TEST(buckets_tile_the_range)
{
    for (uint32_t i = 0; i <= histogram_bucket(HISTOGRAM_MAX_US); i++) {
        assert_int_equal(histogram_bucket(histogram_bucket_low_us(i)), i);
        assert_int_equal(histogram_bucket(histogram_bucket_high_us(i)), i);
    }
}

TEST(encoding_keeps_every_count_and_damage_is_refused)
{
    uint64_t seed = 2;
    for (size_t samples = 0; samples < 5000; samples = 3 * samples + 1) {
        Histogram before = {0}, after = {0};
        for (size_t i = 0; i < samples; i++)
            histogram_record(&before, i == 1 ? UINT64_MAX : draw_us(&seed),
                             i == 2 ? UINT64_C(1) << 60 : i + 1);
        char *text = histogram_encode(&before);
        Error error;
        assert_false(histogram_decode(&after, (Span){text, strlen(text) - 8}, &error));
        assert_true(histogram_decode(&after, span_of(text), &error));
        assert_int_equal(after.total, before.total);
        assert_int_equal(after.length, before.length);
        assert_memory_equal(after.counts, before.counts, before.length * sizeof(uint64_t));
        free(text);
        histogram_free(&before);
        histogram_free(&after);
    }
}

TEST(a_timeline_stays_bounded_and_loses_nothing)
{
    Timeline timeline = {0};
    Histogram one = {0}, all = {0};
    for (int64_t i = 0; i < 1001; i++) {
        histogram_clear(&one);
        histogram_record(&one, (uint64_t)i, 1);
        timeline_append(&timeline, &(Stretch){.start_ns = i, .end_ns = i + 1, .due = 2}, &one);
        assert_int_equal(timeline.rows[timeline.count - 1].stretch.end_ns, i + 1);
    }
    assert_int_equal(timeline.count, 63);
    for (size_t i = 0; i < timeline.count; i++) {
        const Stretch *stretch = &timeline.rows[i].stretch;
        assert_int_equal(stretch->start_ns, 16 * i);
        assert_int_equal(stretch->due, 2 * (stretch->end_ns - stretch->start_ns));
        timeline_row_latency(&timeline.rows[i], &all);
    }
    assert_int_equal(all.total, 1001);
    assert_true(histogram_percentile_us(&all, 50) == 500);
    histogram_free(&one);
    histogram_free(&all);
    timeline_free(&timeline);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(percentiles_agree_with_sorting),
        cmocka_unit_test(no_samples_give_no_figures_and_one_gives_itself),
        cmocka_unit_test(buckets_tile_the_range),
        cmocka_unit_test(encoding_keeps_every_count_and_damage_is_refused),
        cmocka_unit_test(a_timeline_stays_bounded_and_loses_nothing)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
