#include "unit.h"

#include "../support/http1_trace.h"

#define OK "HTTP/1.1 200 OK\r\n"
#define CHUNKED OK "Transfer-Encoding: chunked\r\n\r\n"
#define POST "POST / HTTP/1.1\r\n"

static const Http1Scanner RESPONSES = {0};
static const Http1Scanner REQUESTS = {.scans_requests = true};

static void check_cut(Http1Scanner scanner, Span input, size_t first, size_t step,
                      const char *expected)
{
    Buffer trace = http1_trace(scanner, input, first, step);
    assert_string_equal(buffer_text(&trace), expected);
    buffer_free(&trace);
}

static void check_every_split(Http1Scanner scanner, const char *input, const char *expected)
{
    for (size_t first = 1; first <= strlen(input); first++)
        check_cut(scanner, span_of(input), first, SIZE_MAX, expected);
    for (size_t step = 1; step <= 7; step++)
        check_cut(scanner, span_of(input), step, step, expected);
}

TEST(responses_are_framed)
{
    static const char *const CASES[][2] = {
        {OK "Content-Length: 2\r\n\r\nhi" OK "content-LENGTH:0\r\n\r\n", "[200]hi[end][200][end]"},
        {"HTTP/1.1 200\nContent-Length: 1\n\nx\r\n" OK "Content-Length: 1, 1\r\n\r\ny",
         "[200]x[end][200]y[end]"},
        {"HTTP/1.1 304 Same\r\nContent-Length: 100\r\n\r\n", "[304][end]"},
        {"HTTP/1.1 204 None\r\n\r\n", "[204][end]"},
        {"HTTP/1.1 103 Hint\r\nConnection: close\r\n\r\n" OK "Content-Length: 0\r\n\r\n",
         "[200][end]"},
        {"HTTP/1.1 101 Switch\r\n\r\n", "[101 closes][end]"},
        {OK "\r\nabc", "[200 closes]abc[end at close]"},
        {"HTTP/1.0 200 OK\r\nContent-Length: 0\r\n\r\n", "[200 closes][end]"},
        {"HTTP/1.0 200 OK\r\nConnection: Keep-Alive\r\nContent-Length: 0\r\n\r\n", "[200][end]"},
        {OK "Connection: x, Close\r\nA: b\r\n c\r\nContent-Length: 0\r\n\r\n", "[200 closes][end]"},
        {CHUNKED "2;a=\"b\"\r\nhi\r\nA \r\n0123456789\r\n0\r\nT: v\r\n\r\n",
         "[200]hi0123456789[end]"},
        {OK "Content-Length: 9\r\nTransfer-Encoding: chunked\r\n\r\n1\r\nx\r\n0\r\n\r\n",
         "[200 closes]x[end]"},
        {OK "Transfer-Encoding: gzip, chunked\r\n\r\n0\r\n\r\n", "[200 encoded][end]"},
        {OK "Content-Length:\r\n \r\n\t2\r\n\r\nhi", "[200]hi[end]"},
        {OK "Transfer-Encoding: gzip,\n chunked\nConnection:\n close\n\n0\r\n\r\n",
         "[200 closes encoded][end]"},
        {OK " Content-Length: 9\r\nContent-Length: 0\r\n\r\n", "[200][end]"},
        {OK "Content-Encoding: br\r\nContent-Length: 0\r\n\r\n", "[200 encoded][end]"},
        {OK "Content-Encoding: identity\r\nContent-Length: 0\r\n\r\n", "[200][end]"},
    };
    for (size_t i = 0; i < COUNT_OF(CASES); i++)
        check_every_split(RESPONSES, CASES[i][0], CASES[i][1]);
    check_every_split((Http1Scanner){.answers_head = true}, OK "Content-Length: 100\r\n\r\n",
                      "[200][end]");
    check_every_split((Http1Scanner){.answers_connect = true},
                      "HTTP/1.1 407 Who\r\nContent-Length: 1\r\n\r\nx" OK
                      "Content-Length: ?\r\n\r\n",
                      "[407]x[end][200 closes][end]");
}

TEST(bad_responses_are_named)
{
    static const char *const CASES[][2] = {
        {"SSH-2.0", "[malformed: the first bytes are not HTTP/1]"},
        {"HTTP\r\n", "[malformed: the first bytes are not HTTP/1]"},
        {"\r\r\n", "[malformed: the first bytes are not HTTP/1]"},
        {"HTTP/1.1 20 OK\r\n", "[malformed: bad status line]"},
        {"HTTP/1.1 2000\r\n", "[malformed: bad status line]"},
        {"HTTP/1.1 099\r\n", "[malformed: bad status line]"},
        {OK "no colon\r\n\r\n", "[malformed: bad header line]"},
        {OK "Content-Length: -1\r\n\r\n", "[malformed: bad Content-Length]"},
        {OK "Content-Length: 18446744073709551616\r\n\r\n", "[malformed: bad Content-Length]"},
        {OK "Content-Length: 1\r\n 0\r\n\r\n", "[malformed: bad Content-Length]"},
        {OK "Content-Length: 1\r\nContent-Length: 2\r\n\r\n",
         "[malformed: Content-Length has two values]"},
        {CHUNKED "x\r\n", "[200][malformed: bad chunk size]"},
        {CHUNKED "10000000000000000\r\n", "[200][malformed: bad chunk size]"},
        {CHUNKED "1\r\nabc", "[200]a[malformed: a chunk is longer than its size]"},
    };
    for (size_t i = 0; i < COUNT_OF(CASES); i++)
        check_every_split(RESPONSES, CASES[i][0], CASES[i][1]);
}

TEST(requests_are_framed_or_refused)
{
    static const char *const CASES[][2] = {
        {"\r\nGET /a HTTP/1.1\r\n\r\n" POST "Content-Length: 2\r\n\r\n20", "[0][end][0]20[end]"},
        {POST "Transfer-Encoding: chunked\r\nContent-Length: 1\r\n\r\n",
         "[malformed: the body's length is ambiguous]"},
        {POST "Transfer-Encoding: gzip\r\n\r\n", "[malformed: the body's length is ambiguous]"},
        {POST "Transfer-Encoding: chunked, chunked\r\n",
         "[malformed: a transfer coding follows chunked]"},
        {POST "Transfer-Encoding: chunked\r\n\r\n1\nx",
         "[0][malformed: a chunk's line does not end in CRLF]"},
        {POST "Content-Length : 1\r\n", "[malformed: bad header line]"},
        {POST "A: b\r\n c\r\n", "[malformed: bad header line]"},
        {POST "A: b\rc\r\n", "[malformed: a control character in a header]"},
        {"GET /a b HTTP/1.1\r\n", "[malformed: bad request line]"},
        {"\x16\x03\x01", "[malformed: the first bytes are not HTTP/1]"},
    };
    for (size_t i = 0; i < COUNT_OF(CASES); i++)
        check_every_split(REQUESTS, CASES[i][0], CASES[i][1]);
    check_every_split((Http1Scanner){.scans_requests = true, .want_fields = true},
                      "GET /a?b HTTP/1.1\r\nHost:  x y \r\nEmpty:\r\n\r\n",
                      "<GET|/a?b><Host|x y><Empty|>[0][end]");
}

static void check_head_of_size(const char *field, size_t head_bytes, const char *expected)
{
    Buffer input = {0};
    buffer_printf(&input, OK "Content-Length: 0\r\n%s: ", field);
    size_t filler_bytes = head_bytes - input.length - 4;
    memset(buffer_reserve(&input, filler_bytes), '0', filler_bytes);
    input.length += filler_bytes;
    buffer_append(&input, SPAN("\r\n\r\n"));
    const size_t steps[] = {7, 1000, HTTP1_LINE_MAX_BYTES, SIZE_MAX};
    for (size_t i = 0; i < COUNT_OF(steps); i++)
        check_cut(RESPONSES, buffer_span(&input), steps[i], steps[i], expected);
    buffer_free(&input);
}

TEST(limits_hold_to_the_byte)
{
    check_head_of_size("Cookie", HTTP1_RESPONSE_HEAD_MAX_BYTES, "[200][end]");
    check_head_of_size("Cookie", HTTP1_RESPONSE_HEAD_MAX_BYTES + 1,
                       "[too large: more than 1 MiB of headers]");
    check_head_of_size("Connection", 2 * HTTP1_LINE_MAX_BYTES,
                       "[too large: a line of more than 16 KiB]");
}

TEST(tokens_are_those_of_the_standard)
{
    for (int i = 1; i < 256; i++) {
        char c = (char)i;
        bool is_tchar = (i >= '0' && i <= '9') || ((i | 0x20) >= 'a' && (i | 0x20) <= 'z') ||
                        strchr("!#$%&'*+-.^_`|~", i);
        assert_int_equal(http1_is_token((Span){&c, 1}), is_tchar);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(responses_are_framed), cmocka_unit_test(bad_responses_are_named),
        cmocka_unit_test(requests_are_framed_or_refused), cmocka_unit_test(limits_hold_to_the_byte),
        cmocka_unit_test(tokens_are_those_of_the_standard)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
