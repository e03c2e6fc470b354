#include "unit.h"

#include <stdio.h>

#include "base/memory.h"
#include "request/client/cookie_date.h"
#include "request/client/jar.h"

#define NOW_MS INT64_C(1800000000000)

/* A URL here is "s " or "  " for TLS or none, then a host and a path. */
static JarVisit visit_of(const char *url, int64_t unix_ms)
{
    const char *path = strchr(url, '/');
    return jar_visit((Span){url + 2, (size_t)(path - url - 2)}, span_of(path), *url == 's',
                     unix_ms);
}

static void set(Jar *jar, const char *url, const char *set_cookie)
{
    JarVisit visit = visit_of(url, NOW_MS);
    jar_set(jar, &visit, span_of(set_cookie));
}

static void assert_sends(const Jar *jar, const char *url, int64_t later_ms, const char *wanted)
{
    JarVisit visit = visit_of(url, NOW_MS + later_ms);
    Buffer sent = {0};
    jar_append(jar, &visit, (Span){0}, &sent);
    assert_string_equal(buffer_text(&sent) + (sent.length ? 2 : 0), wanted);
    buffer_free(&sent);
}

TEST(a_cookie_goes_only_where_it_belongs)
{
    static const char *const CASES[][4] = {
        {"  a.test/", "x=1", "  A.TEST:81/b", "x=1"},
        {"  a.test/", "x=1", "  b.a.test/", ""},
        {"  b.a.test/", "x=1; Domain=.A.test", "  c.a.test/", "x=1"},
        {"  a.test/", "x=1; Domain=a.test", "  ba.test/", ""},
        {"  a.test/", "x=1; Domain=b.a.test", "  b.a.test/", ""},
        {"  a.github.io/", "x=1; Domain=github.io", "  a.github.io/", ""},
        {"  localhost/", "x=1; Domain=localhost", "  localhost/", "x=1"},
        {"  127.0.0.1/", "x=1; Domain=0.0.1", "  127.0.0.1/", ""},
        {"  [::1]:80/", "x=1; Secure", "  [::1]/", "x=1"},
        {"  a.test/p/q?r/s", "x=1", "  a.test/p", "x=1"},
        {"  a.test/p/q", "x=1; Path=q", "  a.test/", ""},
        {"  a.test/", "x=1; Path=/p/", "  a.test/p", ""},
        {"s a.test/", "x=1; Secure", "  a.test/", ""},
        {"  a.test/", "x=1; Secure", "s a.test/", ""},
        {"s a.test/", "__Host-x=1; Secure; Path=/", "s a.test/", "__Host-x=1"},
        {"s a.test/", "__Host-x=1; Secure; Path=/; Domain=a.test", "s a.test/", ""},
        {"  a.test/", "x", "  a.test/", ""},
        {"  a.test/", "x=", "  a.test/", "x="},
        {"  a.test/", "x=1\rEvil: 1", "  a.test/", ""},
        {"  a.test/", "x=1; Max-Age=9; Expires=1 Jan 1970 0:0:0", "  a.test/", "x=1"},
        {"  a.test/", "x=1; Max-Age=99999999999999999999999", "  a.test/", "x=1"},
        {"  a.test/", "x=1; Max-Age=0s", "  a.test/", "x=1"},
    };
    for (size_t i = 0; i < COUNT_OF(CASES); i++) {
        Jar jar = {0};
        set(&jar, CASES[i][0], CASES[i][1]);
        assert_sends(&jar, CASES[i][2], 0, CASES[i][3]);
        jar_clear(&jar);
    }
}

TEST(longer_paths_go_first_and_a_replacement_keeps_its_place)
{
    Jar jar = {0};
    set(&jar, "s a.test/", "a=1; Secure");
    set(&jar, "s a.test/", "b=1; Max-Age=2");
    set(&jar, "s a.test/", "c=1; Path=/p");
    set(&jar, "s a.test/", "a=2; Secure");
    set(&jar, "  a.test/", "a=forged");
    assert_sends(&jar, "s a.test/p", 1999, "c=1; a=2; b=1");
    set(&jar, "s a.test/", "A=3");
    assert_sends(&jar, "s a.test/p", 2000, "c=1; a=2; A=3");
    jar_clear(&jar);
}

TEST(past_a_limit_the_oldest_cookies_go)
{
    static const struct {
        int value_bytes, kept;
    } CASES[] = {{1, JAR_MAX_COOKIES}, {4092, 15}, {4093, 0}};
    JarVisit visit = visit_of("  a.test/", NOW_MS);
    for (size_t i = 0; i < COUNT_OF(CASES); i++) {
        Jar jar = {0};
        char text[5000];
        for (int n = 0; n < 400; n++) {
            snprintf(text, sizeof text, "c%03d=%0*d", n, CASES[i].value_bytes, 0);
            jar_set(&jar, &visit, span_of(text));
        }
        for (int n = 0; n < 400; n++) {
            snprintf(text, sizeof text, "c%03d", n);
            assert_int_equal(jar_find(&jar, &visit, span_of(text)).data != NULL,
                             n >= 400 - CASES[i].kept);
        }
        jar_clear(&jar);
    }
}

TEST(dates_are_read_in_any_order)
{
    static const char *const SAME[] = {"Sun, 06 Nov 1994 08:49:37 GMT",
                                       "Sunday, 06-Nov-94 08:49:37", "Sun Nov  6 8:49:37 1994",
                                       "08:49:37 6th NOVEMBER 1994"};
    static const char *const BAD[] = {"",
                                      "06 Nov 1994",
                                      "30 Feb 2024 00:00:00",
                                      "1 Jan 1600 0:0:0",
                                      "1 Jan 2000 24:00:00",
                                      "1 Jan 20000 00:00:00"};
    int64_t unix_s = 0;
    for (size_t i = 0; i < COUNT_OF(SAME); i++)
        assert_true(cookie_date_parse(span_of(SAME[i]), &unix_s) && unix_s == 784111777);
    for (size_t i = 0; i < COUNT_OF(BAD); i++)
        assert_false(cookie_date_parse(span_of(BAD[i]), &unix_s));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_cookie_goes_only_where_it_belongs),
        cmocka_unit_test(longer_paths_go_first_and_a_replacement_keeps_its_place),
        cmocka_unit_test(past_a_limit_the_oldest_cookies_go),
        cmocka_unit_test(dates_are_read_in_any_order),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
