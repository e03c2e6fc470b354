/* HTTP/3's frames, written by hand from RFC 9114 and RFC 9204. Real servers are in test_http3.py.
 */
#include "../support/http3_trace.h"
#include "base/memory.h"
#include "unit.h"

/* A HEADERS frame is its type, its length, two zeros, and then its fields. */
#define OK "\x01\x03\0\0\xd9"
#define EARLY_HINTS "\x01\x03\0\0\xd8"
#define OK_OF_TWO "\x01\x06\0\0\xd9\x54\x01\x32" /* with content-length: 2 */
#define A_IS_B "\x01\x06\0\0\x21\x61\x01\x62"
#define HI "\0\x02hi"
#define UNKNOWN "\x21\x01x"
#define SETTINGS "\0\x04\x02\x06\x09" /* with the type of the control stream before it */

typedef struct {
    Span bytes;
    const char *events;
} Case;

TEST(a_response_means_the_same_in_pieces_of_any_size)
{
    const Case cases[] = {
        {SPAN(OK), "[200, 5]"},
        {SPAN(OK_OF_TWO HI), "<200 content-length=2>hi[200, 12]"},
        {SPAN(UNKNOWN EARLY_HINTS OK HI "\0\0" HI A_IS_B UNKNOWN), "hihitrailer<200 a=b>[200, 34]"},
        {SPAN(OK "\xc0\0\0\0\0\0\0\0\x80\0\0\x02hi"), "hi[200, 19]"},
        /* These fail the request alone. */
        {SPAN(""), "[fault 10e]"},
        {SPAN(EARLY_HINTS), "[fault 10e]"},
        {SPAN(A_IS_B), "[fault 10e]"},
        {SPAN(OK OK), "[fault 10e]"},
        {SPAN(OK_OF_TWO), "<200 content-length=2>[fault 10e]"},
        {SPAN(OK_OF_TWO HI HI), "<200 content-length=2>hi[fault 10e]"},
        {SPAN("\x01\x07\0\0\xd9\x21\x41\x01\x62"), "[fault 10e]"}, /* a capital letter */
        /* These end the connection. The decoder is the thread's, and must work afterwards. */
        {SPAN(HI), "[fault 105]"},
        {SPAN(OK A_IS_B HI), "trailer<200 a=b>[fault 105]"},
        {SPAN(OK "\x04\0"), "[fault 105]"},
        {SPAN(OK "\0\x03hi"), "hi[fault 106]"},
        {SPAN(OK "\x40"), "[fault 106]"},
        {SPAN("\x05\x01\0"), "[fault 108]"},
        {SPAN("\x01\x80\x10\0\x01"), "[fault 107]"},
        {SPAN("\x01\0"), "[fault 200]"},
        {SPAN("\x01\x03\x02\0\x80"), "[fault 200]"}, /* from a dynamic table */
        {SPAN("\x01\x05\0\0\xd9\x21\x61"), "[fault 200]"},
        {SPAN(OK HI), "hi[200, 9]"},
    };
    Http3Qpack *qpack = http3_qpack_new();
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        for (size_t piece_bytes = 1; piece_bytes <= cases[i].bytes.length + 1; piece_bytes++) {
            Buffer events = {0};
            http3_trace_response(qpack, cases[i].bytes, piece_bytes, &events);
            assert_string_equal(buffer_text(&events), cases[i].events);
            buffer_free(&events);
        }
    }
    http3_qpack_free(qpack);
}

TEST(the_servers_own_streams)
{
    const Case cases[] = {
        {SPAN(SETTINGS UNKNOWN), ""},
        {SPAN("\x21 a stream of an unknown type"), ""},
        {SPAN("\x02\x20"), ""},
        {SPAN(SETTINGS "\x07\x01\0"), "[goaway 0]"},
        {SPAN(SETTINGS "\x07\x02\x41\0\x07\x01\x08"), "[goaway 8]"},
        {SPAN(SETTINGS "\x07\x01\x04\x07\x01\x08"), "[fault 108]"},
        {SPAN(SETTINGS "\x07\x01\x05"), "[fault 108]"},
        {SPAN(SETTINGS "\x07\x02\x04\x04"), "[fault 106]"},
        {SPAN(SETTINGS "\x04\0"), "[fault 105]"},
        {SPAN(SETTINGS HI), "[fault 105]"},
        {SPAN("\0\x07\x01\0"), "[fault 10a]"},
        {SPAN("\0\x04\x02\x02\0"), "[fault 109]"},
        {SPAN("\0\x04\x01\x06"), "[fault 106]"},
        {SPAN("\0\x04\x80\x10\0\0"), "[fault 107]"},
        {SPAN("\x01"), "[fault 108]"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        for (size_t piece_bytes = 1; piece_bytes <= cases[i].bytes.length; piece_bytes++) {
            Buffer events = {0};
            http3_trace_notices(&(Http3Control){0}, cases[i].bytes, piece_bytes, &events);
            assert_string_equal(buffer_text(&events), cases[i].events);
            buffer_free(&events);
        }
    }
}

TEST(there_is_one_control_stream_and_it_stays_open)
{
    Http3Control control = {0};
    Http3Notices first = {0}, second = {0};
    assert_int_equal(http3_notices_take(&first, &control, SPAN(SETTINGS), false).cause, CAUSE_NONE);
    assert_int_equal(http3_notices_take(&second, &control, SPAN("\0"), false).code, 0x103);
    assert_int_equal(http3_notices_take(&first, &control, SPAN(""), true).code, 0x104);
}

TEST(a_kept_head_gets_the_length_of_each_body)
{
    Request request = {.head = SPAN("POST / HTTP/1.1\r\n\r\n"), .head_is_constant = true};
    Http3Qpack *qpack = http3_qpack_new();
    request.body = SPAN("abc");
    assert_true(span_equal(http3_encode(qpack, &request), SPAN("\x01\x05\0\0\xd4\xd7\xc1\0\x03")));
    request.body = SPAN("");
    assert_true(span_equal(http3_encode(qpack, &request), SPAN("\x01\x05\0\0\xd4\xd7\xc1")));
    request.head = SPAN("GET / HTTP/1.1\r\n\r\n");
    assert_true(span_equal(http3_encode(qpack, &request), SPAN("\x01\x05\0\0\xd1\xd7\xc1")));
    http3_qpack_free(qpack);
}

/* The examples of RFC 9000, A.1. */
TEST(numbers_of_each_length)
{
    const struct {
        uint64_t value;
        Span bytes;
    } cases[] = {{151288809941952652, SPAN("\xc2\x19\x7c\x5e\xff\x14\xe8\x8c")},
                 {494878333, SPAN("\x9d\x7f\x3e\x7d")},
                 {15293, SPAN("\x7b\xbd")},
                 {37, SPAN("\x25")}};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        char room[QUIC_VARINT_MAX_BYTES];
        Span written = {room, quic_varint_write(room, cases[i].value)};
        assert_true(span_equal(written, cases[i].bytes));
        uint64_t value = 0;
        assert_false(quic_varint_take(&(Span){room, written.length - 1}, &value));
        assert_true(quic_varint_take(&written, &value));
        assert_int_equal(value, cases[i].value);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_response_means_the_same_in_pieces_of_any_size),
        cmocka_unit_test(the_servers_own_streams),
        cmocka_unit_test(there_is_one_control_stream_and_it_stays_open),
        cmocka_unit_test(a_kept_head_gets_the_length_of_each_body),
        cmocka_unit_test(numbers_of_each_length),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
