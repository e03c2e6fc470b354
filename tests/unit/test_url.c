#include "unit.h"

#include "base/memory.h"
#include "request/credentials.h"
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
                               "localhost:80",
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
                               "http://me:hunter2/x@host/"};
    for (size_t i = 0; i < COUNT_OF(bad); i++) {
        Url url;
        Error error;
        assert_false(url_parse(bad[i], &url, &error));
        assert_null(url.host);
        assert_null(strstr(error.text, "hunter2"));
    }
}

static void assert_masks(void (*mask)(Buffer *, Span), const char *text, const char *wanted)
{
    Buffer out = {0};
    mask(&out, span_of(text));
    assert_string_equal(buffer_text(&out), wanted);
    buffer_free(&out);
}

TEST(credentials_are_masked_and_nothing_else)
{
    assert_masks(credentials_mask_text, "http://a:b@h/p?author=me&api_key=1&key={SEQ:1}",
                 "http://***@h/p?author=me&api_key=***&key={SEQ:1}");
    assert_masks(credentials_mask_head,
                 "GET /?sig=1 HTTP/1.1\r\nauthorization: Bearer a\r\nCookie:a=b\r\n "
                 "c=d\r\nX-Api-Key: k\r\nAccept: */*\r\n\r\n",
                 "GET /?sig=*** HTTP/1.1\r\nauthorization: Bearer ***\r\nCookie:***\r\n "
                 "***\r\nX-Api-Key: ***\r\nAccept: */*\r\n\r\n");
    assert_masks(credentials_mask_body, "{\"user\": \"token\", \"password\" : \"a\\\"b\"}",
                 "{\"user\": \"token\", \"password\" : \"***\"}");
    assert_masks(credentials_mask_body, "user=a&password=b c", "user=a&password=***");
}

TEST(credentials_are_found_however_they_are_spelled_or_nested)
{
    static const char *const CASES[][2] = {
        {"/?authKey=1&api%5Fkey=2&monkey=3", "/?authKey=***&api%5Fkey=***&monkey=3"},
        {"/reset/eyJh.eyJz.c2ln?next=http://a:b@h/", "/reset/***?next=http://***@h/"},
        {"{\"pin\": 1234, \"max_tokens\": 50, \"n\": 1}",
         "{\"pin\": ***, \"max_tokens\": 50, \"n\": 1}"},
        {"[{\"auth\":{\"a\":[\"x\",\"y\"],\"b\":\"z\"},\"c\":\"d\"},\"e\"]",
         "[{\"auth\":{\"a\":[\"***\",\"***\"],\"b\":\"***\"},\"c\":\"d\"},\"e\"]"},
        {"{\"q\":\"{\\\"password\\\":\\\"x\\\"}\"}", "{\"q\":\"{\\\"password\\\":\\\"***\\\"}\"}"},
        {"<a key=\"1\"><s:Password T=\"t\">x</s:Password>y</a>",
         "<a key=\"***\"><s:Password T=\"t\">***</s:Password>y</a>"},
        {"name=\"password\"\r\n\r\nx y\r\n--b", "name=\"password\"\r\n\r\n***\r\n--b"},
        {"Host: h\nCookie: a=b\n", "Host: h\nCookie: ***\n"},
    };
    for (size_t i = 0; i < sizeof CASES / sizeof *CASES; i++)
        assert_masks(credentials_mask_body, CASES[i][0], CASES[i][1]);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(parts_are_split_and_the_target_is_as_typed),
        cmocka_unit_test(bad_urls_are_refused_without_their_password),
        cmocka_unit_test(credentials_are_masked_and_nothing_else),
        cmocka_unit_test(credentials_are_found_however_they_are_spelled_or_nested),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
