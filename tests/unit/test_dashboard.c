#include "unit.h"

#include <math.h>
#include <stdlib.h>

#include "report/live/dashboard.h"

static Dashboard dashboard;
static Buffer picture;

/* Draws, checks that no row is wider than the window, and returns the text. */
static const char *draw(int width, int height, double now_s)
{
    Canvas canvas = canvas_new(width, height);
    dashboard_draw(&dashboard, (int64_t)(now_s * 1e9), canvas);
    picture.length = 0;
    for (int y = 0; y < height; y++) {
        size_t start = picture.length;
        canvas_row(canvas, y, false, &picture);
        const char *row = buffer_text(&picture) + start;
        assert_true(style_width(span_of(row)) <= (size_t)width);
        assert_null(strstr(row, "nan"));
        buffer_printf(&picture, "\n");
    }
    free(canvas.cells);
    return buffer_text(&picture);
}

#define assert_shows(text, part) assert_non_null(strstr(text, part))

/* Its window opens at 100 s, after 2 s of warm-up. */
static void begin(void)
{
    dashboard_init(&dashboard, "GET http://localhost/日本語のとても長いパス", 2 * NS_PER_S);
    dashboard_start(&dashboard, &(RunStart){.shape = {false, 1000, 1000, 8, 1, .depth = 1},
                                            .established = 8,
                                            .window_start_ns = 100 * NS_PER_S,
                                            .planned_ns = 10 * NS_PER_S});
}

/* Seconds in which 1,000 fell due, `ok` took 2 ms and the rest timed out after 1 s. */
static void add_seconds(int count, uint64_t ok)
{
    Tally one = {.counts.outcomes = {[OUTCOME_OK] = ok, [OUTCOME_FAILED] = 1000 - ok}}, all = {0};
    one.statuses[200] = ok;
    one.causes[CAUSE_TIMEOUT] = 1000 - ok;
    histogram_record(&one.latency, 2000, ok);
    if (ok < 1000)
        histogram_record(&one.latency, 1000000, 1000 - ok);
    for (int64_t i = 0; i < count; i++) {
        tally_add(&all, &one);
        Stretch stretch = {i * NS_PER_S, (i + 1) * NS_PER_S, 1000, ok, ok, .counts = one.counts};
        dashboard_add(&dashboard, &(RunInterval){stretch, &one, &all, .generator_busy = 0.25}, 1.5);
    }
    tally_free(&one);
    tally_free(&all);
}

TEST(it_names_the_state)
{
    dashboard_init(&dashboard, "GET /", 0);
    assert_shows(draw(80, 24, 0), "connecting");
    begin();
    assert_shows(draw(80, 24, 90), "waiting");
    assert_shows(draw(80, 24, 99), "warming up");
    assert_shows(draw(80, 24, 103.5), "3s of 10s");
    dashboard.closed_ns = 110 * NS_PER_S;
    assert_shows(draw(80, 24, 112), "finishing");
    assert_shows(draw(80, 24, 112), "10s of 10s");
}

TEST(tokens_get_a_box)
{
    begin();
    Tally tally = {.stream.events = 530, .llm.window_chunks = 500};
    histogram_record(&tally.ttft, 200000, 10);
    histogram_record(&tally.itl, 1500, 490);
    dashboard_add(&dashboard, &(RunInterval){{.end_ns = NS_PER_S}, &tally, &tally}, NAN);
    tally_free(&tally);
    assert_shows(draw(80, 24, 101), "TTFT      200 ms   200 ms   200 ms");
    assert_shows(draw(80, 24, 101), "ITL      1.50 ms  1.50 ms  1.50 ms");
    assert_shows(draw(120, 24, 101), "Spectrum");
    assert_shows(draw(50, 8, 101), "500 chunks/s");
}

TEST(all_that_matters_fits_80_by_24)
{
    begin();
    add_seconds(5, 600);
    const char *text = draw(80, 24, 105);
    assert_shows(text, "600 of 1,000 req/s");
    assert_shows(text, "p50 2.00 ms  p99 1.00 s");
    assert_shows(text, "p99.99");
    assert_shows(text, "timed out               2,000  40.0%");
    assert_shows(text, "status 200              3,000  60.0%");
    assert_shows(text, "generator 25% busy   server CPU 150%");
}

TEST(the_rate_chart_is_to_scale)
{
    begin();
    add_seconds(5, 500);
    Canvas canvas = canvas_new(4 + 7 + 20, 2 + 1 + 10);
    dashboard_draw_rate(&dashboard, canvas);
    for (int y = 0; y < 10; y++) {
        for (int x = 0; x < 20; x++)
            assert_int_equal(canvas.cells[(y + 1) * canvas.stride + 9 + x].point, x >= 10 ? U' '
                                                                                  : y < 5 ? U'░'
                                                                                          : U'█');
    }
    free(canvas.cells);
}

TEST(the_distribution_holds_every_sample)
{
    begin();
    add_seconds(2, 600);
    double sum = 0;
    for (int bin = 0; bin < DASHBOARD_BINS; bin++)
        sum += dashboard.shares[bin];
    assert_true(fabs(sum - 1) < 1e-9);
}

TEST(any_window_will_do_however_long_the_run)
{
    begin();
    add_seconds(DASHBOARD_HISTORY + 10, 900);
    for (int width = 1; width < 140; width += width < 12 ? 1 : 7) {
        for (int height = 1; height < 45; height += height < 25 ? 1 : 6)
            draw(width, height, 230);
    }
    assert_shows(draw(30, 5, 230), "900 of 1,000 req/s");
}

TEST(only_changed_rows_are_sent)
{
    Canvas before = canvas_new(4, 2), after = canvas_new(4, 2);
    canvas_text(after, 0, 1, STYLE_BAD, "abcde");
    picture.length = 0;
    canvas_update(after, before, false, &picture);
    assert_string_equal(buffer_text(&picture), "\033[2;1Habc…");
    free(before.cells);
    free(after.cells);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(it_names_the_state),
        cmocka_unit_test(tokens_get_a_box),
        cmocka_unit_test(all_that_matters_fits_80_by_24),
        cmocka_unit_test(the_rate_chart_is_to_scale),
        cmocka_unit_test(the_distribution_holds_every_sample),
        cmocka_unit_test(any_window_will_do_however_long_the_run),
        cmocka_unit_test(only_changed_rows_are_sent),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
