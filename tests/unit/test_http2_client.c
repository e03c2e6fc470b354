#include <nghttp2/nghttp2.h>

#include "client_rig.h"

enum {
    HEADER_BYTES = 9,
    LAST = NGHTTP2_FLAG_END_STREAM,
    TIMEOUT_NS = 1000,
};

static void receive_frame_header(ClientRig *rig, nghttp2_frame_hd header)
{
    const char bytes[HEADER_BYTES] = {[2] = (char)header.length,
                                      (char)header.type,
                                      (char)header.flags,
                                      [8] = (char)header.stream_id};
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
        cmocka_unit_test(a_silent_stream_gets_one_ping_at_half_of_its_timeout),
        cmocka_unit_test(pings_are_half_a_timeout_apart_however_many_streams_wait),
        cmocka_unit_test(a_busy_or_idle_connection_gets_no_ping_and_seldom_wakes),
        cmocka_unit_test(bytes_that_arrived_before_a_send_do_not_end_its_silence),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
