#include "client_rig.h"

#define OK "HTTP/1.1 200 OK\r\n"
#define EMPTY "Content-Length: 0\r\n\r\n"
#define CHUNKED "Transfer-Encoding: chunked\r\n\r\n"

/* Twice whole, so that the head is remembered the second time, and then a byte at a time. */
static void check_events(bool want_fields, const char *response, const char *expected)
{
    ClientRig rig;
    client_rig_open(&rig, &HTTP1_CLIENT, want_fields);
    const size_t steps[] = {SIZE_MAX, SIZE_MAX, 1};
    for (size_t i = 0; i < COUNT_OF(steps); i++) {
        const Exchange *exchange = client_rig_get(&rig);
        for (Span rest = span_of(response); rest.length;)
            assert_int_equal(client_rig_receive(&rig, span_take(&rest, steps[i])), CAUSE_NONE);
        assert_events(&rig, expected);
        assert_int_equal(exchange->received_bytes, strlen(response));
    }
    client_rig_close(&rig);
}

TEST(fields_that_decide_an_outcome_are_always_raised)
{
    check_events(false, OK "Content-Type: application/json\r\nServer: a\r\n" EMPTY, "[200]");
    check_events(false, "HTTP/1.1 302 Found\r\nA: b\r\nLOCATION: /in\r\n" EMPTY,
                 "<LOCATION: /in>[302]");
    check_events(false, OK "Location: a\r\n b\r\n" EMPTY, "<Location: a  b>[200]");
    check_events(false, "HTTP/1.1 103 Hint\r\nLocation: /no\r\n\r\n" OK EMPTY, "[200]");
    check_events(false,
                 OK "Content-Type: Application/GRPC+proto\r\n" CHUNKED
                    "0\r\nSum: 1\r\ngrpc-status: 14\r\nGrpc-Message: down\r\n\r\n",
                 "<Content-Type: Application/GRPC+proto>trailer<grpc-status: 14>"
                 "trailer<Grpc-Message: down>[200]");
}

TEST(all_fields_and_trailers_are_raised_when_wanted)
{
    check_events(true, OK "A: b\r\n" CHUNKED "1\r\nx\r\n0\r\nSum: 1\r\n\r\n",
                 "<A: b><Transfer-Encoding: chunked>trailer<Sum: 1>[200]");
}

TEST(a_response_in_pieces_has_its_first_byte_and_status_early)
{
    ClientRig rig;
    client_rig_open(&rig, &HTTP1_CLIENT, false);
    const Exchange *exchange = client_rig_get(&rig);
    const char *const pieces[] = {"\r\n", "HT", "TP/1.1 100 Go\r\n\r\n", OK};
    for (size_t i = 0; i < COUNT_OF(pieces); i++) {
        assert_int_equal(exchange->status, 0);
        rig.context.now_ns += 10;
        client_rig_receive(&rig, span_of(pieces[i]));
    }
    assert_int_equal(exchange->status, 200);
    assert_int_equal(exchange->first_byte_ns, 20);
    assert_int_equal(exchange->received_bytes, strlen("HTTP/1.1 100 Go\r\n\r\n" OK));
    client_rig_close(&rig);
}

TEST(a_remembered_head_gives_its_status_before_the_body)
{
    ClientRig rig;
    client_rig_open(&rig, &HTTP1_CLIENT, false);
    client_rig_get(&rig);
    client_rig_receive(&rig, SPAN(OK "Content-Length: 1\r\n\r\nx"));
    const Exchange *exchange = client_rig_get(&rig);
    client_rig_receive(&rig, SPAN(OK "Content-Length: 1\r\n\r\n"));
    assert_events(&rig, "[200]");
    assert_int_equal(exchange->status, 200);
    client_rig_close(&rig);
}

/* `first`, if any, comes while one request is in flight, and `later` while none is. */
static uint64_t count_strays(const char *first, const char *later)
{
    ClientRig rig;
    client_rig_open(&rig, &HTTP1_CLIENT, false);
    if (*first)
        client_rig_get(&rig);
    if (!client_rig_receive(&rig, span_of(first)))
        client_rig_receive(&rig, span_of(later));
    uint64_t count = rig.context.stray_messages;
    client_rig_close(&rig);
    return count;
}

TEST(a_response_too_many_is_a_stray)
{
    assert_int_equal(count_strays(OK EMPTY, OK EMPTY), 1);
    assert_int_equal(count_strays(OK EMPTY OK EMPTY, ""), 1);
    assert_int_equal(count_strays(OK EMPTY, "\r\nHTTP/1.0 500"), 1);
    assert_int_equal(count_strays(OK EMPTY, "HTTP/1.1 408 Request Timeout\r\n" EMPTY), 0);
    assert_int_equal(count_strays(OK EMPTY, "the rest of a body"), 0);
    assert_int_equal(count_strays("", "HTTP/1.1 503 Busy\r\n" EMPTY), 0);
}

/* The first of three requests in a pipeline gets these bytes. */
static void check_pipeline(Request first, const char *bytes, const char *expected)
{
    ClientRig rig;
    client_rig_open(&rig, &HTTP1_CLIENT, false);
    client_rig_send(&rig, first);
    client_rig_get(&rig);
    client_rig_get(&rig);
    assert_int_equal(client_rig_receive(&rig, span_of(bytes)), CAUSE_NONE);
    HTTP1_CLIENT.end(&rig.context, &rig.client);
    assert_events(&rig, expected);
    assert_true(rig.client.draining);
    client_rig_close(&rig);
}

TEST(only_what_the_server_promised_not_to_process_is_refused)
{
    const Request plain = {0};
    const char *promised = "[200][not processed][not processed]";
    check_pipeline(plain, OK "Connection: close\r\n" EMPTY, promised);
    check_pipeline(plain, "HTTP/1.0 200 OK\r\n" EMPTY, promised);
    check_pipeline(plain, OK "Content-Length: 5\r\n" CHUNKED "0\r\n\r\n" OK EMPTY, "[200][200]");
    check_pipeline(plain, OK "\r\nuntil the end", "[200]");
    check_pipeline(plain, "HTTP/1.1 101 Go\r\n\r\nother bytes", "[101][closed][closed]");
    check_pipeline((Request){.is_connect = true}, OK "\r\nother bytes", "[200][closed][closed]");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(fields_that_decide_an_outcome_are_always_raised),
        cmocka_unit_test(all_fields_and_trailers_are_raised_when_wanted),
        cmocka_unit_test(a_response_in_pieces_has_its_first_byte_and_status_early),
        cmocka_unit_test(a_remembered_head_gives_its_status_before_the_body),
        cmocka_unit_test(a_response_too_many_is_a_stray),
        cmocka_unit_test(only_what_the_server_promised_not_to_process_is_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
