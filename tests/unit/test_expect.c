#include "unit.h"

#include "base/random.h"
#include "request/check/expect.h"

static Span random_text(uint64_t *seed, char *room, size_t length)
{
    for (size_t i = 0; i < length; i++)
        room[i] = random_below(random_next(seed), 4) ? 'a' : 'b';
    return (Span){room, length};
}

static Reply stream(const Expectation *expectation, Span sent, Span body, uint64_t *seed)
{
    Reply reply = {0};
    while (body.length) {
        Span part = span_take(&body, 1 + random_below(random_next(seed), 30));
        expect_take(expectation, &reply, sent, part);
        reply.body_bytes += part.length;
    }
    return reply;
}

TEST(contains_agrees_with_memmem_at_any_split)
{
    uint64_t seed = 1;
    unsigned found = 0;
    for (int i = 0; i < 20000; i++) {
        char needle_room[10], body_room[60];
        Span needle = random_text(&seed, needle_room, 1 + random_below(random_next(&seed), 10));
        Span body = random_text(&seed, body_room, random_below(random_next(&seed), 60));
        Expectation expectation = {0};
        Error error;
        assert_true(expect_contains(&expectation, needle, &error));
        Reply reply = stream(&expectation, SPAN(""), body, &seed);
        bool holds = memmem(body.data, body.length, needle.data, needle.length) != NULL;
        assert_int_equal(expect_was_met(&expectation, &reply, SPAN(""), NULL), holds);
        found += holds;
        expect_free(&expectation);
    }
    assert_in_range(found, 4000, 16000);
}

TEST(an_echo_is_wrong_at_its_first_wrong_missing_or_extra_byte)
{
    const char *const cases[][2] = {{"0123456789", NULL},
                                    {"0123x5678x", "offset 4 "},
                                    {"012", "offset 3 "},
                                    {"", "offset 0 "},
                                    {"0123456789!", "offset 10 "}};
    Expectation expectation = {.echo = true};
    for (uint64_t i = 0, seed = 2; i < 500; i++) {
        const char *body = cases[i % 5][0], *words = cases[i % 5][1];
        Reply reply = stream(&expectation, SPAN("0123456789"), span_of(body), &seed);
        Error why = {0};
        assert_int_equal(expect_was_met(&expectation, &reply, SPAN("0123456789"), &why), !words);
        assert_non_null(strstr(why.text, words ? words : ""));
    }
}

TEST(status_lists_take_codes_classes_and_ranges)
{
    Expectation expectation = {0};
    Error error;
    assert_true(expect_statuses(&expectation, SPAN("200, 3XX,404-405"), &error));
    for (unsigned status = 0; status < 1100; status++)
        assert_int_equal(expect_allows_status(&expectation, status),
                         status == 200 || status / 100 == 3 || status == 404 || status == 405);
    const char *const bad[] = {"", "fine", "20", "1000", "0xx", "300-200", "200,,201", "200-"};
    for (size_t i = 0; i < sizeof bad / sizeof *bad; i++)
        assert_false(expect_statuses(&expectation, span_of(bad[i]), &error));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(contains_agrees_with_memmem_at_any_split),
        cmocka_unit_test(an_echo_is_wrong_at_its_first_wrong_missing_or_extra_byte),
        cmocka_unit_test(status_lists_take_codes_classes_and_ranges),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
