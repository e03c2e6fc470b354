#include "unit.h"

#include "base/memory.h"
#include "request/url.h"

TEST(parts_are_split_and_the_target_is_as_typed)
{
    Url url;
    Error error;
    assert_true(
        url_parse("HTTPS://me:p%40s@s@[::1]:8443/a b?x[0]={RAND:1:9}&token=t#top", &url, &error));
    assert_true(url.tls);
    assert_string_equal(url.host, "::1");
    assert_int_equal(url.port, 8443);
    assert_string_equal(url.authority, "[::1]:8443");
    assert_string_equal(url.target, "/a%20b?x[0]={RAND:1:9}&token=t");
    assert_string_equal(url.userinfo, "me:p@s@s");
    assert_string_equal(url.shown, "HTTPS://[::1]:8443/a%20b?x[0]={RAND:1:9}&token=***");
    url_free(&url);

    assert_true(url_parse("ws://my_host?a", &url, &error));
    assert_true(url.websocket);
    assert_int_equal(url.port, 80);
    assert_string_equal(url.target, "/?a");
    url_free(&url);
}

TEST(bad_urls_are_refused_without_their_password)
{
    const char *const bad[] = {"",
                               "reprot",
                               "result.json",
                               "./a/b",
                               "http:/host",
                               "http://[::1%]/",
                               "http://\xff.de/",
                               "http://a＠ü.de/",
                               "http://ü／x/",
                               "http://ü%0D%0Ax/",
                               "http://ü x/",
                               "me:hunter2@host",
                               "ftp://host/",
                               "http://",
                               "http://host:0",
                               "http://host:65536",
                               "http://host:x",
                               "http://::1/",
                               "http://ho st/",
                               "http://host/\r\nX: y",
                               "http://host/\x7f",
                               "http://me:hunter2/x@host/",
                               "http://%00me:hunter2@host/"};
    for (size_t i = 0; i < COUNT_OF(bad); i++) {
        Url url;
        Error error;
        assert_false(url_parse(bad[i], &url, &error));
        assert_null(url.host);
        assert_null(strstr(error.text, "hunter2"));
    }
}

TEST(hosts_and_targets_become_ascii)
{
    static const struct {
        const char *typed, *host, *authority, *target;
    } CASES[] = {
        {"http://h/münchen?q=ü&r=%C3%BC", "h", "h", "/m%C3%BCnchen?q=%C3%BC&r=%C3%BC"},
        {"http://h/ü/{CSV:größe in cm}/ü", "h", "h", "/%C3%BC/{CSV:größe in cm}/%C3%BC"},
        {"https://MÜnchen.de:8443", "xn--mnchen-3ya.de", "xn--mnchen-3ya.de:8443", "/"},
        {"http://mu\xcc\x88nchen.de/", "xn--mnchen-3ya.de", "xn--mnchen-3ya.de", "/"},
        {"http://fa%C3%9F.de/", "xn--fa-hia.de", "xn--fa-hia.de", "/"},
        {"http://[fe80::1%25eth0]:81/", "fe80::1%eth0", "[fe80::1]:81", "/"},
        {"http://[fe80::1%eth0]/", "fe80::1%eth0", "[fe80::1]", "/"},
        {"http://[fe80::1%25]/", "fe80::1%25", "[fe80::1]", "/"},
        {"localhost:8080/x?to=http://a/", "localhost", "localhost:8080", "/x?to=http://a/"},
        {"localhost", "localhost", "localhost", "/"},
        {"me:pw@api:80", "api", "api:80", "/"},
        {"127.0.0.1", "127.0.0.1", "127.0.0.1", "/"},
        {"[::1]:80/x", "::1", "[::1]:80", "/x"},
        {"example.com/", "example.com", "example.com", "/"},
    };
    for (size_t i = 0; i < sizeof CASES / sizeof *CASES; i++) {
        Url url;
        Error error;
        if (!url_parse(CASES[i].typed, &url, &error))
            fail_msg("%s: %s", CASES[i].typed, error.text);
        assert_string_equal(url.host, CASES[i].host);
        assert_string_equal(url.authority, CASES[i].authority);
        assert_string_equal(url.target, CASES[i].target);
        url_free(&url);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(parts_are_split_and_the_target_is_as_typed),
        cmocka_unit_test(bad_urls_are_refused_without_their_password),
        cmocka_unit_test(hosts_and_targets_become_ascii),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
