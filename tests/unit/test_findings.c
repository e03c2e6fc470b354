#include "unit.h"

#include "base/memory.h"
#include "request/check/findings.h"

static const char BODY[] =
    "\xef\xbb\xbf{\"s\": \"a\\u00e9 b\", \"n\": 10, \"f\": -1.50, \"digits\": \"10\", \"no\": null,"
    " \"id\": 9007199254740993, \"o\": {\"x\": [1, \"y\"], \"a b\": true}, \"e\": \"\"}";

static Cause judge_in_pieces(const Lookups *lookups, size_t piece_bytes)
{
    Findings findings = {0};
    FindingsScratch scratch = {0};
    for (Span rest = span_of(BODY); rest.length;)
        findings_take(&findings, lookups, span_take(&rest, piece_bytes));
    Error why;
    Cause cause = findings_judge(&findings, lookups, &(FindingsInput){.scratch = &scratch}, &why);
    findings_free(&findings);
    findings_free_scratch(&scratch);
    return cause;
}

static void assert_judged(const char *const *checks, size_t count, Cause wanted)
{
    for (size_t i = 0; i < count; i++) {
        Lookups lookups = {0};
        Error error;
        if (!lookups_expect_json(&lookups, span_of(checks[i]), &(Scope){0}, &error))
            fail_msg("%s: %s", checks[i], error.text);
        for (size_t piece_bytes = 1; piece_bytes < 400; piece_bytes *= 3)
            if (judge_in_pieces(&lookups, piece_bytes) != wanted)
                fail_msg("%s, in pieces of %zu", checks[i], piece_bytes);
        lookups_free(&lookups);
    }
}

TEST(checks_that_hold)
{
    static const char *const CHECKS[] = {"$.s == aé b",
                                         "$.s==\"a\\u00e9 b\"",
                                         "$.s == 'aé b'",
                                         "$.s contains é",
                                         "$.n == 1e1",
                                         "$.n > 9",
                                         "$.n <= 10.0",
                                         "$.f == -1.5",
                                         "$.f < -1",
                                         "$.digits == \"10\"",
                                         "$.digits != 10",
                                         "$.no == null",
                                         "$.no",
                                         "$.o exists",
                                         "$.e == \"\"",
                                         "$.id > 9007199254740992",
                                         "$.o['a b'] == true",
                                         "$.o.x contains y",
                                         "$.o.x contains 1",
                                         "$.o == {\"a b\":true,\"x\":[1,\"y\"]}"};
    assert_judged(CHECKS, COUNT_OF(CHECKS), CAUSE_NONE);
}

TEST(checks_that_fail)
{
    static const char *const CHECKS[] = {"$.s == a",
                                         "$.s contains c",
                                         "$.n == \"10\"",
                                         "$.n != 10",
                                         "$.n > 10",
                                         "$.n < 9",
                                         "$.digits == 10",
                                         "$.digits > 1",
                                         "$.no == false",
                                         "$.absent",
                                         "$.absent != 1",
                                         "$.id == 9007199254740992",
                                         "$.o.x == [\"y\", 1]",
                                         "$.o.x contains \"1\"",
                                         "$.n contains 1"};
    assert_judged(CHECKS, COUNT_OF(CHECKS), CAUSE_MISMATCH);
}

TEST(what_is_no_check_or_capture_is_refused)
{
    static const char *const CHECKS[] = {
        "",        "a == 1",     "$.a = 1",  "$.a === 1",    "$.a ==",
        "$.a > x", "$.a == \"x", "$.a <> 1", "$.a exists 1", "$.a containsx"};
    static const char *const CAPTURES[] = {"",       "xpath /a", "json",    "header", "header a b",
                                           "cookie", "regex",    "regex (", "body x"};
    Error error;
    Lookups lookups = {0};
    for (size_t i = 0; i < COUNT_OF(CHECKS); i++, lookups_free(&lookups))
        assert_false(lookups_expect_json(&lookups, span_of(CHECKS[i]), &(Scope){0}, &error));
    for (size_t i = 0; i < COUNT_OF(CAPTURES); i++, lookups_free(&lookups))
        assert_false(lookups_capture(&lookups, 0, SPAN("v"), span_of(CAPTURES[i]), &error));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(checks_that_hold),
        cmocka_unit_test(checks_that_fail),
        cmocka_unit_test(what_is_no_check_or_capture_is_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
