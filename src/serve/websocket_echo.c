#include "serve/websocket_echo.h"

#include <stdio.h>

#include "base/memory.h"
#include "proto/http1.h"

static bool is_key(Span value)
{
    static const char BASE64[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
    Span digits = span_take(&value, WEBSOCKET_KEY_LENGTH - 2);
    for (size_t i = 0; i < digits.length; i++)
        if (!memchr(BASE64, digits.data[i], sizeof BASE64 - 1))
            return false;
    return span_equal(value, SPAN("=="));
}

void websocket_offer_read(WebsocketOffer *offer, Span name, Span value)
{
    if (span_equal_nocase(name, SPAN("upgrade"))) {
        offer->upgrade |= http1_list_has(value, SPAN("websocket"));
    } else if (span_equal_nocase(name, SPAN("connection"))) {
        offer->connection |= http1_list_has(value, SPAN("upgrade"));
    } else if (span_equal_nocase(name, SPAN("sec-websocket-version"))) {
        offer->version = span_equal(value, SPAN("13"));
    } else if (span_equal_nocase(name, SPAN("sec-websocket-key"))) {
        offer->keys = !offer->keys && is_key(value) ? 1 : 2;
        if (offer->keys == 1)
            memcpy(offer->key, value.data, sizeof offer->key);
    }
}

const Refusal *websocket_offer_check(const WebsocketOffer *offer)
{
    static const Refusal NO_UPGRADE = {
        426, "Upgrade: websocket\r\nConnection: Upgrade\r\nSec-WebSocket-Version: 13\r\n",
        "this path speaks WebSocket, version 13\n"};
    static const Refusal BAD_KEY = {400, NULL, "one Sec-WebSocket-Key of 16 bytes is needed\n"};
    if (!offer->upgrade || !offer->connection || !offer->version)
        return &NO_UPGRADE;
    return offer->keys == 1 ? NULL : &BAD_KEY;
}

WebsocketEcho *websocket_echo_start(const WebsocketOffer *offer, Outlet *outlet)
{
    char accept[64];
    snprintf(accept, sizeof accept, "Sec-WebSocket-Accept: %s\r\n",
             websocket_accept(offer->key).text);
    Span upgrade = SPAN("Upgrade: websocket\r\nConnection: Upgrade\r\n");
    outlet_put_head(outlet, &(OutletHead){101, FRAMING_NONE, 0, {upgrade, span_of(accept)}});
    WebsocketEcho *echo = memory_new(1, sizeof *echo);
    echo->scanner.scans_client = true;
    return echo;
}

static void put_header(Outlet *outlet, WebsocketOpcode opcode, bool final, uint64_t length)
{
    WebsocketFrame frame = {.length = length, .opcode = opcode, .final = final};
    websocket_write_header(link_put_room(outlet->link, outlet->io, websocket_header_length(&frame)),
                           &frame);
}

static void put_control(Outlet *outlet, WebsocketOpcode opcode, Span payload)
{
    put_header(outlet, opcode, true, payload.length);
    outlet_put(outlet, payload, LINK_COPY);
}

void websocket_echo_close(const WebsocketEcho *echo, Outlet *outlet, uint16_t code)
{
    char room[2];
    if (!echo->in_frame)
        put_control(outlet, WEBSOCKET_OP_CLOSE, websocket_close_payload(room, code));
}

bool websocket_echo_take(WebsocketEcho *echo, Outlet *outlet, Span input)
{
    const WebsocketFrame *frame = &echo->scanner.frame;
    for (WebsocketEvent event;;) {
        switch (websocket_scan(&echo->scanner, &input, &event)) {
        case WEBSOCKET_NEED_MORE:
            return true;
        case WEBSOCKET_DATA:
            if (event.begins_frame)
                put_header(outlet, frame->opcode, frame->final, frame->length);
            outlet_put(outlet, event.bytes, LINK_UNTIL_FLUSH);
            echo->in_frame = echo->scanner.in_payload;
            break;
        case WEBSOCKET_PING:
            put_control(outlet, WEBSOCKET_OP_PONG, event.bytes);
            break;
        case WEBSOCKET_CLOSE:
        case WEBSOCKET_MALFORMED:
            websocket_echo_close(echo, outlet, event.code);
            return false;
        }
    }
}
