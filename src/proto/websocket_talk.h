/* What --ws-init and --ws-match add to a WebSocket's messages. All threads share one. */
#pragma once

#include "base/buffer.h"

enum {
    WEBSOCKET_INIT_MAX_BYTES = 1024 * 1024,
    WEBSOCKET_MATCH_MAX_BYTES = 4096,
    /* The text is looked for in this much of a message, which has to be held until then. */
    WEBSOCKET_SEARCH_BYTES = 64 * 1024,
};

typedef struct WebsocketTalk {
    /* Optional. Appends the first message of the next connection. */
    void (*make_init)(struct WebsocketTalk *, Buffer *out);
    bool is_init_binary;

    bool matches;    /* a reply is known by its text, and not by its order */
    Span match;      /* that text, or empty: each request has its own, as a string after its body */
    bool may_repeat; /* two requests may have the same text of their own */
} WebsocketTalk;
