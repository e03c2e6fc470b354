#include "unit.h"

#include "net/socket_transport.h"
#include "responder_rig.h"

#define HOST " HTTP/1.1\r\nHost: h\r\n"
#define DATE "\r\nDate: Thu, 01 Jan 1970 00:00:00 GMT\r\n"
#define TEXT_OK "HTTP/1.1 200 OK" DATE "Content-Type: text/plain\r\n"
#define BYTES_OK "HTTP/1.1 200 OK" DATE "Content-Type: application/octet-stream\r\n"

static void expect(const char *requests, const char *responses, ResponderPhase phase)
{
    Outlet *outlet = outlet_new(&BARE_SOCKETS);
    for (size_t piece_bytes = 1; piece_bytes <= strlen(requests); piece_bytes++) {
        RigOutcome got = rig_respond(outlet, span_of(requests), piece_bytes);
        assert_string_equal(buffer_text(&got.output), responses);
        assert_int_equal(got.phase, phase);
        buffer_free(&got.output);
    }
    outlet_free(outlet);
}

TEST(pipelined_requests_get_the_same_answers_at_every_split)
{
    expect("GET /baseline11?a=13&b=42" HOST "\r\n"
           "POST /baseline11?b=-50" HOST "Transfer-Encoding: chunked\r\n\r\n"
           "1\r\n2\r\n2\r\n0\n\r\n0\r\n\r\n"
           "GET /delay/7" HOST "\r\n"
           "POST /echo" HOST "Expect: 100-continue\r\nContent-Length: 3\r\n\r\nabc"
           "HEAD /bytes/9" HOST "\r\n"
           "GET /bytes/2" HOST "\r\n"
           "GET /status/204" HOST "\r\n",
           TEXT_OK "Content-Length: 2\r\n\r\n55" TEXT_OK "Content-Length: 3\r\n\r\n-30" TEXT_OK
                   "Content-Length: 1\r\n\r\n7"
                   "HTTP/1.1 100 Continue\r\n\r\n" BYTES_OK "Content-Length: 3\r\n\r\nabc" BYTES_OK
                   "Content-Length: 9\r\n\r\n" BYTES_OK "Content-Length: 2\r\n\r\nxx"
                   "HTTP/1.1 204 " DATE "\r\n",
           RESPONDER_READING);
}

TEST(http_1_0_closes_unless_it_asks_not_to)
{
    expect("GET /baseline11 HTTP/1.0\r\nConnection: Keep-Alive\r\n\r\n"
           "GET /baseline11 HTTP/1.0\r\n\r\n"
           "GET /baseline11 HTTP/1.0\r\n\r\n",
           TEXT_OK "Connection: keep-alive\r\nContent-Length: 1\r\n\r\n0" TEXT_OK
                   "Connection: close\r\nContent-Length: 1\r\n\r\n0",
           RESPONDER_FINISHED);
}

TEST(an_echo_that_has_begun_is_cut_short_by_a_bad_chunk)
{
    expect("POST /echo" HOST "Transfer-Encoding: chunked\r\n\r\n1\r\na\r\nzz\r\n",
           BYTES_OK "Transfer-Encoding: chunked\r\n\r\n1\r\na\r\n", RESPONDER_GAVE_UP);
}

static unsigned status_of(const char *method, const char *target)
{
    Route route = route_find(span_of(method), span_of(target));
    return route.kind == ROUTE_REFUSED ? route.refusal->status : 200;
}

TEST(routes_keep_their_limits)
{
    assert_int_equal(status_of("GET", "/delay/60000?x"), 200);
    assert_int_equal(status_of("GET", "/delay/60001"), 400);
    assert_int_equal(status_of("GET", "/delay/"), 400);
    assert_int_equal(status_of("DELETE", "/status/599"), 200);
    assert_int_equal(status_of("GET", "/status/199"), 400);
    assert_int_equal(status_of("GET", "/bytes/4294967296"), 200);
    assert_int_equal(status_of("GET", "/bytes/4294967297"), 400);
    assert_int_equal(status_of("GET", "/echo"), 405);
    assert_int_equal(status_of("POST", "/echoes"), 404);
    assert_int_equal(status_of("POST", "HTTP://h:1/echo"), 200);
    assert_int_equal(status_of("GET", "https://h"), 200);
    assert_int_equal(status_of("GET", "http:/h/"), 404);
    assert_int_equal(status_of("OPTIONS", "*"), 404);
}

TEST(sums_are_exact_or_refused)
{
    assert_int_equal(route_find(SPAN("GET"), SPAN("/baseline11?id=x&b=2&a=-7")).number, -5);
    assert_int_equal(status_of("GET", "/baseline11?a=9223372036854775807&b=1"), 400);
    assert_int_equal(status_of("GET", "/baseline11?a=1.5"), 400);
    assert_int_equal(status_of("GET", "/baseline11?a="), 400);
    char room[OUTLET_NUMBER_BYTES];
    Route least = route_find(SPAN("GET"), SPAN("/baseline11?a=-9223372036854775808"));
    assert_true(span_equal(outlet_number(room, least.number), SPAN("-9223372036854775808")));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(pipelined_requests_get_the_same_answers_at_every_split),
        cmocka_unit_test(http_1_0_closes_unless_it_asks_not_to),
        cmocka_unit_test(an_echo_that_has_begun_is_cut_short_by_a_bad_chunk),
        cmocka_unit_test(routes_keep_their_limits),
        cmocka_unit_test(sums_are_exact_or_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
