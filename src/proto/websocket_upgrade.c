#include "proto/websocket_upgrade.h"

#include <openssl/evp.h>

#include "base/memory.h"

static bool is_ours_to_send(Span name)
{
    static const char *const NAMES[] = {"upgrade", "connection", "sec-websocket-key",
                                        "sec-websocket-version", "sec-websocket-extensions"};
    for (size_t i = 0; i < COUNT_OF(NAMES); i++)
        if (span_equal_nocase(name, span_of(NAMES[i])))
            return true;
    return false;
}

void websocket_opening_init(WebsocketOpening *opening, Span user_head)
{
    *opening = (WebsocketOpening){0};
    for (Span line; (line = span_trim(span_cut(&user_head, '\n'))).length;) {
        Span value = line, name = span_cut(&value, ':');
        if (!is_ours_to_send(name))
            buffer_printf(&opening->head, "%.*s\r\n", SPAN_ARGS(line));
        if (span_equal_nocase(name, SPAN("sec-websocket-protocol")))
            buffer_printf(&opening->subprotocols, "%.*s,", SPAN_ARGS(value));
    }
    buffer_append(&opening->head, SPAN("Upgrade: websocket\r\nConnection: Upgrade\r\n"
                                       "Sec-WebSocket-Version: 13\r\nSec-WebSocket-Key: "));
}

void websocket_opening_free(WebsocketOpening *opening)
{
    buffer_free(&opening->head);
    buffer_free(&opening->subprotocols);
}

void websocket_upgrade_init(WebsocketUpgrade *upgrade,
                            const uint8_t nonce[static WEBSOCKET_NONCE_BYTES])
{
    *upgrade = (WebsocketUpgrade){.scanner.want_fields = true};
    EVP_EncodeBlock((unsigned char *)upgrade->request_end, nonce, WEBSOCKET_NONCE_BYTES);
    memcpy(upgrade->request_end + WEBSOCKET_KEY_LENGTH, "\r\n\r\n", sizeof "\r\n\r\n");
}

void websocket_upgrade_free(WebsocketUpgrade *upgrade)
{
    http1_reset(&upgrade->scanner);
}

/* Unlike most tokens, a subprotocol's name keeps its letter case. */
static bool was_offered(const WebsocketOpening *opening, Span name)
{
    for (Span rest = buffer_span(&opening->subprotocols); rest.length;)
        if (span_equal(span_trim(span_cut(&rest, ',')), name))
            return true;
    return false;
}

static void take_field(WebsocketUpgrade *upgrade, const WebsocketOpening *opening, Span name,
                       Span value)
{
    if (span_equal_nocase(name, SPAN("upgrade"))) {
        upgrade->upgrades = span_equal_nocase(value, SPAN("websocket"));
    } else if (span_equal_nocase(name, SPAN("connection"))) {
        upgrade->connection_upgrades |= http1_list_has(value, SPAN("upgrade"));
    } else if (span_equal_nocase(name, SPAN("sec-websocket-accept"))) {
        upgrade->accepts = true;
        if (!span_equal(value, span_of(websocket_accept(upgrade->request_end).text)))
            upgrade->fault = "has the wrong Sec-WebSocket-Accept";
    } else if (span_equal_nocase(name, SPAN("sec-websocket-extensions")) && value.length) {
        upgrade->fault = "uses an extension that was not offered";
    } else if (span_equal_nocase(name, SPAN("sec-websocket-protocol")) && value.length) {
        if (upgrade->chose_subprotocol || !was_offered(opening, value))
            upgrade->fault = "uses a subprotocol that was not offered";
        upgrade->chose_subprotocol = true;
    }
}

static Cause judge(WebsocketUpgrade *upgrade, Error *detail)
{
    if (upgrade->scanner.head.status != 101) {
        error_format(detail, "the server answered %u, not 101", upgrade->scanner.head.status);
        return CAUSE_UPGRADE;
    }
    const char *fault = !upgrade->upgrades              ? "lacks Upgrade: websocket"
                        : !upgrade->connection_upgrades ? "lacks Connection: Upgrade"
                        : !upgrade->accepts             ? "lacks Sec-WebSocket-Accept"
                                                        : upgrade->fault;
    if (fault) {
        error_format(detail, "the server's 101 %s", fault);
        return CAUSE_UPGRADE;
    }
    upgrade->done = true;
    return CAUSE_NONE;
}

Cause websocket_upgrade_take(WebsocketUpgrade *upgrade, const WebsocketOpening *opening,
                             Span *input, Error *detail)
{
    for (Http1Event event;;) {
        Http1Kind kind = http1_scan(&upgrade->scanner, input, &event);
        if (kind == HTTP1_NEED_MORE)
            return CAUSE_NONE;
        if (kind == HTTP1_HEAD_END)
            return judge(upgrade, detail);
        if (kind == HTTP1_MALFORMED || kind == HTTP1_TOO_LARGE) {
            error_format(detail, "%.*s", SPAN_ARGS(event.value));
            return kind == HTTP1_MALFORMED ? CAUSE_MALFORMED : CAUSE_HEADERS_TOO_LARGE;
        }
        if (kind == HTTP1_FIELD && upgrade->scanner.head.status == 101)
            take_field(upgrade, opening, event.name, event.value);
    }
}
