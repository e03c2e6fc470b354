/* What the WebSocket scanner makes of some bytes, as text that does not depend on their splits. */
#pragma once

#include <stdlib.h>

#include "base/buffer.h"
#include "proto/websocket.h"

/* False after a final event. */
static inline bool transcribe_event(Buffer *out, Buffer *message, WebsocketKind kind,
                                    const WebsocketEvent *event)
{
    if (kind == WEBSOCKET_DATA) {
        buffer_append(message, event->bytes);
        if (!event->ends_message)
            return true;
        buffer_append(out, SPAN("message "));
        buffer_append(out, buffer_span(message));
        message->length = 0;
    } else {
        if (kind == WEBSOCKET_PING)
            buffer_append(out, SPAN("ping "));
        else
            buffer_printf(out, "%s %u ", kind == WEBSOCKET_CLOSE ? "close" : "bad", event->code);
        buffer_append(out, event->bytes);
    }
    buffer_append(out, SPAN(";"));
    return kind == WEBSOCKET_DATA || kind == WEBSOCKET_PING;
}

/* Each piece is a copy of its own, so that the sanitizer sees any read past it. */
static inline Buffer websocket_transcript(Span bytes, bool scans_client, size_t piece_bytes)
{
    WebsocketScanner scanner = {.scans_client = scans_client};
    Buffer out = {0}, message = {0};
    for (bool open = true; open && bytes.length;) {
        Buffer piece = {0};
        buffer_append(&piece, span_take(&bytes, piece_bytes));
        Span input = buffer_span(&piece);
        WebsocketEvent event;
        for (WebsocketKind kind; open && (kind = websocket_scan(&scanner, &input, &event));)
            open = transcribe_event(&out, &message, kind, &event);
        buffer_free(&piece);
    }
    buffer_free(&message);
    return out;
}
