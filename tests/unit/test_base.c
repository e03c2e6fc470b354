#include "unit.h"

#include <stdlib.h>

#include "base/deadlines.h"
#include "base/memory.h"
#include "base/random.h"
#include "base/text.h"
#include "base/units.h"

TEST(quantities_are_read_as_typed)
{
    double count;
    uint64_t bytes;
    int64_t time_ns;
    assert_true(units_parse_count("1.1k", &count) && count == 1100);
    assert_true(units_parse_count("1e6", &count) && count == 1e6);
    assert_true(units_parse_size("1.5KiB", &bytes) && bytes == 1536);
    assert_true(units_parse_time("2", &time_ns) && time_ns == 2 * NS_PER_S);
    assert_true(units_parse_time("1.5ms", &time_ns) && time_ns == 1500 * NS_PER_US);
    assert_true(units_parse_time("2m", &time_ns) && time_ns == 120 * NS_PER_S);
    assert_true(units_parse_share("50%", &count) && count == 0.5);
    const char *wrong[] = {"",    ".",   "-1",    "+1",    " 1",    "1 ", "0x10",
                           "nan", "inf", "1e999", "1,000", "1.2.3", "1e", "5x"};
    for (size_t i = 0; i < COUNT_OF(wrong); i++)
        assert_false(units_parse_count(wrong[i], &count) || units_parse_time(wrong[i], &time_ns));
}

TEST(figures_round_without_misleading)
{
    assert_string_equal(units_time(7).text, "7 us");
    assert_string_equal(units_time(999.6).text, "1.00 ms");
    assert_string_equal(units_time(12345678).text, "12.3 s");
    assert_string_equal(units_count(1234567).text, "1,234,567");
    assert_string_equal(units_count(0.5).text, "0.5");
    assert_string_equal(units_size(1536).text, "1.50 KiB");
    assert_string_equal(units_share(1).text, "100%");
    assert_string_equal(units_share(0.99998).text, "99.998%");
    assert_string_equal(units_share(0.00002).text, "0.002%");
}

TEST(foreign_bytes_stay_text)
{
    /* An escape, a C1 control, a line break, an overlong form, a surrogate and a cut character. */
    char *text = text_printable(SPAN("é\x1b[2J\xc2\x9b\n\xc0\xaf\xed\xa0\x80\xe2\x82"));
    assert_string_equal(text, "é\\x1b[2J\\xc2\\x9b\\n\\xc0\\xaf\\xed\\xa0\\x80\\xe2\\x82");
    free(text);
}

TEST(spans_are_searched_to_their_edges)
{
    Span rest = SPAN("1s..3s.."), none = {0};
    assert_true(span_equal(span_take_before(&rest, SPAN("..")), SPAN("1s")));
    assert_true(span_equal(span_take_before(&rest, SPAN("x")), SPAN("..3s..")) && !rest.length);
    assert_true(span_contains(SPAN("abc"), SPAN("bc")) && span_contains(none, none));
    assert_false(span_contains(SPAN("abc"), SPAN("cd")) || span_contains(none, SPAN("a")));
    assert_true(span_ends_with(SPAN("ab"), SPAN("ab")) && !span_ends_with(SPAN("b"), SPAN("ab")));
    assert_true(span_equal(span_after_last(SPAN("a/b/c"), '/'), SPAN("c")));
    assert_true(span_equal(span_after_last(SPAN("a"), '/'), SPAN("a")));
}

TEST(deadlines_come_in_order)
{
    Deadline timers[200] = {0};
    Deadlines all = {0};
    for (uint64_t seed = 4, i = 0; i < 5000; i++) {
        Deadline *timer = &timers[random_next(&seed) % COUNT_OF(timers)];
        if (i % 3)
            deadlines_set(&all, timer, (int64_t)(random_next(&seed) % 1000));
        else
            deadlines_cancel(&all, timer);
    }
    size_t set = 0;
    for (size_t i = 0; i < COUNT_OF(timers); i++)
        set += timers[i].place != 0;
    assert_null(deadlines_take_due(&all, -1));
    int64_t last_ns = 0;
    for (Deadline *timer; (timer = deadlines_take_due(&all, 1000)); set--) {
        assert_true(timer->at_ns >= last_ns);
        last_ns = timer->at_ns;
    }
    assert_int_equal(set, 0);
    deadlines_free(&all);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(quantities_are_read_as_typed),
                                       cmocka_unit_test(figures_round_without_misleading),
                                       cmocka_unit_test(foreign_bytes_stay_text),
                                       cmocka_unit_test(spans_are_searched_to_their_edges),
                                       cmocka_unit_test(deadlines_come_in_order)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
