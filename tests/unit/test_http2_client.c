#include <nghttp2/nghttp2.h>

#include "client_rig.h"
#include "proto/http2_session.h"

enum {
    HEADER_BYTES = 9,
    LAST = NGHTTP2_FLAG_END_STREAM,
    TIMEOUT_NS = 1000,
};

static void receive_frame_header(ClientRig *rig, nghttp2_frame_hd header)
{
    char bytes[HEADER_BYTES];
    http2_write_header(
        bytes, (Http2Frame){(uint32_t)header.length, header.stream_id, header.type, header.flags});
    assert_int_equal(client_rig_receive(rig, (Span){bytes, sizeof bytes}), CAUSE_NONE);
}

/* `fields` is "name=value,name=value", which goes out as HPACK's literals. */
static void receive_block(ClientRig *rig, const Exchange *exchange, uint8_t flags,
                          const char *fields)
{
    Buffer block = {0};
    for (Span rest = span_of(fields); rest.length;) {
        Span value = span_cut(&rest, ','), name = span_cut(&value, '=');
        buffer_append(&block, SPAN("\0"));
        buffer_printf(&block, "%c%.*s%c%.*s", (int)name.length, SPAN_ARGS(name), (int)value.length,
                      SPAN_ARGS(value));
    }
    receive_frame_header(rig, (nghttp2_frame_hd){block.length, exchange->stream_id, NGHTTP2_HEADERS,
                                                 flags | NGHTTP2_FLAG_END_HEADERS, 0});
    assert_int_equal(client_rig_receive(rig, buffer_span(&block)), CAUSE_NONE);
    buffer_free(&block);
}

/* Reads all that the client has sent since the last call. */
static unsigned take_pings(ClientRig *rig)
{
    uint8_t bytes[4096];
    ssize_t length = read(rig->server_fd, bytes, sizeof bytes);
    unsigned pings = 0;
    for (ssize_t at = 0; at < length; at += HEADER_BYTES + bytes[at + 2])
        pings += bytes[at + 3] == NGHTTP2_PING;
    return pings;
}

static void greet(ClientRig *rig, bool want_fields)
{
    client_rig_open(rig, &HTTP2_CLIENT, want_fields);
    rig->context.timeout_ns = TIMEOUT_NS;
    char preface[NGHTTP2_CLIENT_MAGIC_LEN];
    assert_int_equal(read(rig->server_fd, preface, sizeof preface), sizeof preface);
    receive_frame_header(rig, (nghttp2_frame_hd){.type = NGHTTP2_SETTINGS});
}

static void check_grpc_events(bool want_fields, const char *expected)
{
    ClientRig rig;
    greet(&rig, want_fields);
    const Exchange *exchange = client_rig_get(&rig);
    receive_block(&rig, exchange, 0, ":status=103,location=/no");
    receive_block(&rig, exchange, 0, ":status=200,a=b,content-type=application/grpc");
    receive_block(&rig, exchange, LAST, "grpc-status=14,c=d");
    assert_events(&rig, expected);
    client_rig_close(&rig);
}

TEST(fields_and_trailers_are_raised)
{
    check_grpc_events(false, "<content-type: application/grpc>trailer<grpc-status: 14>[200]");
    check_grpc_events(true, "<a: b><content-type: application/grpc>trailer<grpc-status: 14>"
                            "trailer<c: d>[200]");
}

TEST(bytes_count_as_they_come)
{
    ClientRig rig;
    greet(&rig, false);
    const Exchange *exchange = client_rig_get(&rig);
    rig.context.now_ns = 10;
    receive_block(&rig, exchange, 0, ":status=200");
    assert_int_equal(exchange->status, 200);
    uint64_t head_bytes = exchange->received_bytes;
    rig.context.now_ns = 20;
    receive_frame_header(&rig,
                         (nghttp2_frame_hd){8, 1, NGHTTP2_DATA, LAST | NGHTTP2_FLAG_PADDED, 0});
    client_rig_receive(&rig, SPAN("\2hel"));
    assert_int_equal(exchange->received_bytes, head_bytes + 3);
    client_rig_receive(&rig, SPAN("lo\0\0"));
    assert_events(&rig, "[200]");
    assert_int_equal(exchange->received_bytes, head_bytes + HEADER_BYTES + 8);
    assert_int_equal(exchange->first_byte_ns, 10);
    client_rig_close(&rig);
}

TEST(a_status_that_is_none_fails_its_stream_alone)
{
    ClientRig rig;
    greet(&rig, false);
    const char *const blocks[] = {":status=099",  ":status=000", ":status=+99", ":status=20",
                                  ":status=2000", ":status=101", ":status=100"};
    for (size_t i = 0; i < COUNT_OF(blocks); i++) {
        receive_block(&rig, client_rig_get(&rig), LAST, blocks[i]);
        assert_events(&rig, "[malformed]");
    }
    receive_block(&rig, client_rig_get(&rig), LAST, ":status=200");
    assert_events(&rig, "[200]");
    client_rig_close(&rig);
}

TEST(a_response_is_the_same_wherever_the_reads_divide_it)
{
    const Span response = SPAN("\0\0\x0b\1\x28\0\0\0\1" /* HEADERS, padded and with a priority */
                               "\2\0\0\0\0\0\x88\0\1\0\0"
                               "\0\0\0\x09\0\0\0\0\1" /* an empty CONTINUATION */
                               "\0\0\3\x09\4\0\0\0\1"
                               "a\1b"
                               "\0\0\5\0\x08\0\0\0\1" /* padded DATA */
                               "\2hi\0\0"
                               "\0\0\x08\1\x0d\0\0\0\1" /* padded trailers */
                               "\2\0\1c\1d\0\0");
    for (size_t step_bytes = 1; step_bytes <= response.length; step_bytes++) {
        ClientRig rig;
        greet(&rig, true);
        const Exchange *exchange = client_rig_get(&rig);
        for (Span rest = response; rest.length;)
            assert_int_equal(client_rig_receive(&rig, span_take(&rest, step_bytes)), CAUSE_NONE);
        assert_events(&rig, "<a: b>trailer<c: d>[200]");
        assert_int_equal(exchange->received_bytes, response.length);
        client_rig_close(&rig);
    }
}

TEST(both_windows_are_restored_when_half_is_used)
{
    static const char MEBIBYTE[1 << 20];
    ClientRig rig;
    greet(&rig, false);
    receive_block(&rig, client_rig_get(&rig), 0, ":status=200");
    take_pings(&rig);
    for (unsigned i = 0; i < 1024; i++) {
        receive_frame_header(&rig, (nghttp2_frame_hd){sizeof MEBIBYTE, 1, NGHTTP2_DATA, 0, 0});
        HTTP2_CLIENT.receive(&rig.context, &rig.client, (Span){MEBIBYTE, sizeof MEBIBYTE});
    }
    client_rig_flush(&rig);
    const Span updates = SPAN("\0\0\4\x08\0\0\0\0\0\x20\0\0\0"
                              "\0\0\4\x08\0\0\0\0\1\x20\0\0\0");
    char sent[100];
    assert_int_equal(read(rig.server_fd, sent, sizeof sent), 2 * updates.length);
    assert_memory_equal(sent, updates.data, updates.length);
    assert_memory_equal(sent + updates.length, updates.data, updates.length);
    client_rig_close(&rig);
}

TEST(slow_streams_are_found_among_many_that_have_ended)
{
    ClientRig rig;
    greet(&rig, false);
    enum { SLOW_COUNT = 6 };
    const Exchange *slow[SLOW_COUNT];
    for (size_t i = 0; i < SLOW_COUNT; i++) {
        slow[i] = client_rig_get(&rig);
        for (size_t quick = 0; quick < 9; quick++) {
            receive_block(&rig, client_rig_get(&rig), LAST, ":status=204");
            assert_events(&rig, "[204]");
        }
    }
    for (size_t i = 0; i < SLOW_COUNT; i++) {
        receive_block(&rig, slow[i], LAST, ":status=200");
        assert_events(&rig, "[200]");
        assert_int_equal(slow[i]->status, 200);
    }
    client_rig_close(&rig);
}

TEST(a_connection_drains_after_its_last_stream_number)
{
    ClientRig rig;
    greet(&rig, false);
    ((Http2Session *)rig.client.state)->streams.newest_id = INT32_MAX - 2;
    const Exchange *last = client_rig_get(&rig);
    assert_int_equal(last->stream_id, INT32_MAX);
    client_rig_get(&rig);
    receive_block(&rig, last, LAST, ":status=200");
    assert_events(&rig, "[not processed][200]");
    assert_true(rig.client.draining);
    client_rig_close(&rig);
}

/* Lets time pass as the engine does, and returns how often the protocol woke. */
static unsigned wait_until(ClientRig *rig, int64_t until_ns)
{
    unsigned wakes = 0;
    for (; HTTP2_CLIENT.wake_ns(&rig->client) <= until_ns; wakes++) {
        rig->context.now_ns = HTTP2_CLIENT.wake_ns(&rig->client);
        assert_int_equal(HTTP2_CLIENT.wake(&rig->context, &rig->client), CAUSE_NONE);
        client_rig_flush(rig);
    }
    rig->context.now_ns = until_ns;
    return wakes;
}

TEST(a_silent_stream_gets_one_ping_at_half_of_its_timeout)
{
    ClientRig rig;
    greet(&rig, false);
    receive_block(&rig, client_rig_get(&rig), LAST, ":status=200");
    wait_until(&rig, 300);
    client_rig_get(&rig);
    wait_until(&rig, 300 + TIMEOUT_NS / 2 - 1);
    assert_int_equal(take_pings(&rig), 0);
    wait_until(&rig, 300 + TIMEOUT_NS / 2);
    assert_int_equal(take_pings(&rig), 1);
    wait_until(&rig, 10 * TIMEOUT_NS);
    assert_int_equal(take_pings(&rig), 0);
    client_rig_close(&rig);
}

TEST(pings_are_half_a_timeout_apart_however_many_streams_wait)
{
    ClientRig rig;
    greet(&rig, false);
    for (int64_t now_ns = 0; now_ns <= 2 * TIMEOUT_NS; now_ns += TIMEOUT_NS / 20) {
        wait_until(&rig, now_ns);
        client_rig_get(&rig);
    }
    assert_int_equal(take_pings(&rig), 4);
    client_rig_close(&rig);
}

TEST(a_busy_or_idle_connection_gets_no_ping_and_seldom_wakes)
{
    ClientRig rig;
    greet(&rig, false);
    unsigned wakes = 0;
    for (int64_t now_ns = 10; now_ns <= TIMEOUT_NS / 2; now_ns += 10) {
        const Exchange *exchange = client_rig_get(&rig);
        assert_int_equal(HTTP2_CLIENT.wake_ns(&rig.client), TIMEOUT_NS / 2);
        wakes += wait_until(&rig, now_ns);
        receive_block(&rig, exchange, LAST, ":status=200");
    }
    wakes += wait_until(&rig, 10 * TIMEOUT_NS);
    assert_in_range(wakes, 1, 2);
    assert_int_equal(take_pings(&rig), 0);
    client_rig_close(&rig);
}

TEST(bytes_that_arrived_before_a_send_do_not_end_its_silence)
{
    ClientRig rig;
    greet(&rig, false);
    const Exchange *first = client_rig_get(&rig);
    wait_until(&rig, 100);
    client_rig_get(&rig);
    rig.context.now_ns = 99;
    receive_block(&rig, first, LAST, ":status=200");
    wait_until(&rig, 100 + TIMEOUT_NS / 2);
    assert_int_equal(take_pings(&rig), 1);
    client_rig_close(&rig);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(fields_and_trailers_are_raised),
        cmocka_unit_test(bytes_count_as_they_come),
        cmocka_unit_test(a_status_that_is_none_fails_its_stream_alone),
        cmocka_unit_test(a_response_is_the_same_wherever_the_reads_divide_it),
        cmocka_unit_test(both_windows_are_restored_when_half_is_used),
        cmocka_unit_test(slow_streams_are_found_among_many_that_have_ended),
        cmocka_unit_test(a_connection_drains_after_its_last_stream_number),
        cmocka_unit_test(a_silent_stream_gets_one_ping_at_half_of_its_timeout),
        cmocka_unit_test(pings_are_half_a_timeout_apart_however_many_streams_wait),
        cmocka_unit_test(a_busy_or_idle_connection_gets_no_ping_and_seldom_wakes),
        cmocka_unit_test(bytes_that_arrived_before_a_send_do_not_end_its_silence),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
