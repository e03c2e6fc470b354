#include "unit.h"

#include <jansson.h>

#include "base/memory.h"
#include "base/random.h"
#include "proto/websocket_upgrade.h"
#include "websocket_transcript.h"

static void expect(Span bytes, bool scans_client, const char *transcript)
{
    for (size_t piece_bytes = 1; piece_bytes <= bytes.length; piece_bytes++) {
        Buffer got = websocket_transcript(bytes, scans_client, piece_bytes);
        assert_string_equal(buffer_text(&got), transcript);
        buffer_free(&got);
    }
}

#define FROM_SERVER(bytes, transcript) expect(SPAN(bytes), false, transcript)

TEST(frames_scan_the_same_at_every_split)
{
    FROM_SERVER("\x81\x02hi\x82\x00\x82\x01\xff", "message hi;message ;message \xff;");
    FROM_SERVER("\x01\x01x\x89\x02pp\x00\x00\x8a\x01q\x80\x01y", "ping pp;message xy;");
    FROM_SERVER("\x01\x02\xf0\x9f\x80\x02\x8e\xb5", "message \xf0\x9f\x8e\xb5;");
    FROM_SERVER("\x89\x00\x88\x00", "ping ;close 1005 ;");
    FROM_SERVER("\x88\x04\x03\xe9ok", "close 1001 ok;");
    expect(SPAN("\x81\x85\x37\xfa\x21\x3d\x7f\x9f\x4d\x51\x58"), true, "message Hello;");
}

TEST(malformed_frames_are_named)
{
    FROM_SERVER("\xc1\x00", "bad 1002 a frame with a reserved bit set;");
    FROM_SERVER("\x83\x00", "bad 1002 a frame with an unknown opcode;");
    FROM_SERVER("\x8b\x00", "bad 1002 a frame with an unknown opcode;");
    FROM_SERVER("\x81\x80mask", "bad 1002 a masked frame from a server;");
    expect(SPAN("\x81\x00"), true, "bad 1002 a client's frame without a mask;");
    FROM_SERVER("\x82\x7e\x00\x7d", "bad 1002 a frame length that is not in its shortest form;");
    FROM_SERVER("\x09\x00", "bad 1002 a control frame in fragments;");
    FROM_SERVER("\x89\x7e\x00\x7e", "bad 1002 a control frame over 125 bytes;");
    FROM_SERVER("\x80\x00", "bad 1002 a fragment of no message;");
    FROM_SERVER("\x01\x00\x81\x00", "bad 1002 a new message inside another;");
    FROM_SERVER("\x88\x01x", "bad 1002 a close frame with a bad code;");
    FROM_SERVER("\x88\x02\x03\xed", "bad 1002 a close frame with a bad code;");
    FROM_SERVER("\x88\x03\x03\xe8\xc3", "bad 1007 a reason to close that is not UTF-8;");
    FROM_SERVER("\x81\x01\xc3", "bad 1007 a text message that is not UTF-8;");
}

TEST(the_limit_counts_all_of_a_message)
{
    const char *too_large = "bad 1009 a message of more than 1 GiB;";
    FROM_SERVER("\x82\x7f\0\0\0\0\x40\0\0\0", "");
    FROM_SERVER("\x82\x7f\0\0\0\0\x40\0\0\x01", too_large);
    FROM_SERVER("\x02\x01x\x80\x7f\0\0\0\0\x40\0\0\0", too_large);
    FROM_SERVER("\x82\x7f\xff\xff\xff\xff\xff\xff\xff\xff", too_large);
}

TEST(written_frames_scan_back)
{
    static const size_t LENGTHS[] = {0, 1, 125, 126, 127, 65535, 65536, 70001};
    for (size_t i = 0; i < COUNT_OF(LENGTHS); i++) {
        WebsocketFrame frame = {LENGTHS[i], WEBSOCKET_OP_BINARY, true, true, {1, 2, 3, 4}};
        char *wire = memory_new(frame.length + WEBSOCKET_HEADER_MAX_BYTES, 1);
        char *payload = websocket_write_header(wire, &frame);
        assert_int_equal(payload - wire, websocket_header_length(&frame));
        memset(payload, 'z', frame.length);
        websocket_mask(payload, (Span){payload, frame.length}, &frame, 0);
        Span all = {wire, (size_t)(payload - wire) + frame.length};
        Buffer got = websocket_transcript(all, true, 999);
        assert_int_equal(got.length, strlen("message ;") + frame.length);
        assert_int_equal(strspn(buffer_text(&got) + strlen("message "), "z"), frame.length);
        buffer_free(&got);
        free(wire);
    }
}

TEST(masking_follows_the_offset)
{
    WebsocketFrame frame = {.mask = {0x11, 0x22, 0x44, 0x88}};
    char zeros[100] = {0}, out[sizeof zeros];
    for (size_t offset = 0; offset < 8; offset++) {
        for (size_t length = 0; length <= sizeof zeros; length++) {
            websocket_mask(out, (Span){zeros, length}, &frame, offset);
            for (size_t i = 0; i < length; i++)
                assert_int_equal((uint8_t)out[i], frame.mask[(offset + i) % 4]);
        }
    }
}

TEST(utf8_agrees_with_jansson)
{
    static const uint8_t EDGES[] = {0x7f, 0x80, 0x8f, 0x90, 0x9f, 0xa0, 0xbf, 0xc1,
                                    0xc2, 0xdf, 0xe0, 0xed, 0xef, 0xf0, 0xf4, 0xf5};
    uint64_t random = 1;
    unsigned valid = 0;
    for (unsigned combination = 0; combination < 1 << 16; combination++) {
        char wire[2 + 70] = {(char)0x81, sizeof wire - 2}, *text = wire + 2;
        memset(text, 'a', sizeof wire - 2);
        size_t at = random_below(random_next(&random), sizeof wire - 5);
        for (size_t i = 0; i < 4; i++)
            text[at + i] = (char)EDGES[combination >> (4 * i) & 15];
        Buffer got = websocket_transcript((Span){wire, sizeof wire}, false, 37);
        json_t *string = json_stringn(text, sizeof wire - 2);
        assert_int_equal(span_starts_with(buffer_span(&got), SPAN("message")), string != NULL);
        valid += string != NULL;
        json_decref(string);
        buffer_free(&got);
    }
    assert_true(valid > 100);
}

#define GOOD_101                                                                                   \
    "HTTP/1.1 101 \r\nUPGRADE: WebSocket\r\nConnection: keep-alive, upgrade\r\n"                   \
    "Sec-WebSocket-Accept: s3pPLMBiTxaQ9kYGzzhZRbK+xOo=\r\n"

/* `fault` is part of the detail, or NULL when the upgrade must succeed. */
static void expect_upgrade(const char *response, const char *fault)
{
    WebsocketOpening opening;
    websocket_opening_init(&opening,
                           SPAN("GET / HTTP/1.1\r\nSec-WebSocket-Protocol: a, b\r\n\r\n"));
    WebsocketUpgrade upgrade;
    websocket_upgrade_init(&upgrade, (const uint8_t *)"the sample nonce");
    Error detail = {0};
    Cause cause = CAUSE_NONE;
    for (Span rest = span_of(response); rest.length && !cause;) {
        Span byte = span_take(&rest, 1);
        cause = websocket_upgrade_take(&upgrade, &opening, &byte, &detail);
    }
    assert_int_equal(upgrade.done, !fault);
    assert_int_equal(cause, fault ? CAUSE_UPGRADE : CAUSE_NONE);
    assert_non_null(strstr(detail.text, fault ? fault : ""));
    websocket_upgrade_free(&upgrade);
    websocket_opening_free(&opening);
}

TEST(the_upgrade_is_checked)
{
    expect_upgrade(GOOD_101 "\r\n", NULL);
    expect_upgrade("HTTP/1.1 100 \r\nSec-WebSocket-Accept: x\r\n\r\n" GOOD_101 "\r\n", NULL);
    expect_upgrade(GOOD_101 "Sec-WebSocket-Protocol: b\r\n\r\n", NULL);
    expect_upgrade(GOOD_101 "Sec-WebSocket-Protocol: B\r\n\r\n", "subprotocol");
    expect_upgrade(GOOD_101 "Sec-WebSocket-Protocol: a, b\r\n\r\n", "subprotocol");
    expect_upgrade(GOOD_101 "Sec-WebSocket-Extensions: permessage-deflate\r\n\r\n", "extension");
    expect_upgrade(GOOD_101 "Sec-WebSocket-Accept: x\r\n\r\n", "wrong Sec-WebSocket-Accept");
    expect_upgrade("HTTP/1.1 101 \r\nUpgrade: websocket\r\nConnection: upgrade\r\n\r\n", "Accept");
    expect_upgrade("HTTP/1.1 101 \r\nUpgrade: h2c\r\n\r\n", "lacks Upgrade");
    expect_upgrade("HTTP/1.1 403 \r\nContent-Length: 0\r\n\r\n", "403");
}

TEST(our_handshake_fields_replace_the_users)
{
    WebsocketOpening opening;
    websocket_opening_init(&opening, SPAN("GET /a:b HTTP/1.1\r\nHost: h\r\nconnection: close\r\n"
                                          "Sec-WebSocket-Extensions: x\r\n\r\n"));
    assert_string_equal(buffer_text(&opening.head),
                        "GET /a:b HTTP/1.1\r\nHost: h\r\nUpgrade: websocket\r\nConnection: "
                        "Upgrade\r\nSec-WebSocket-Version: 13\r\nSec-WebSocket-Key: ");
    websocket_opening_free(&opening);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(frames_scan_the_same_at_every_split),
        cmocka_unit_test(malformed_frames_are_named),
        cmocka_unit_test(the_limit_counts_all_of_a_message),
        cmocka_unit_test(written_frames_scan_back),
        cmocka_unit_test(masking_follows_the_offset),
        cmocka_unit_test(utf8_agrees_with_jansson),
        cmocka_unit_test(the_upgrade_is_checked),
        cmocka_unit_test(our_handshake_fields_replace_the_users),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
