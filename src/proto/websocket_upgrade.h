/* The client's opening handshake (RFC 6455, 4.1). No I/O. */
#pragma once

#include "base/error.h"
#include "net/cause.h"
#include "proto/http1.h"
#include "proto/websocket.h"

/* What every connection's request shares. */
typedef struct {
    Buffer head;         /* up to the key's value */
    Buffer subprotocols; /* those that the user offers, joined by commas */
} WebsocketOpening;

/* `user_head` is a whole GET. Any field of the handshake in it gives way to ours. */
void websocket_opening_init(WebsocketOpening *opening, Span user_head);
void websocket_opening_free(WebsocketOpening *opening);

/* One connection's handshake. */
typedef struct {
    char request_end[WEBSOCKET_KEY_LENGTH + sizeof "\r\n\r\n"]; /* follows the opening's head */
    Http1Scanner scanner;
    bool upgrades, connection_upgrades, accepts, chose_subprotocol;
    const char *fault; /* of a field */
    bool done;
} WebsocketUpgrade;

void websocket_upgrade_init(WebsocketUpgrade *upgrade,
                            const uint8_t nonce[static WEBSOCKET_NONCE_BYTES]);
void websocket_upgrade_free(WebsocketUpgrade *upgrade);

/* Takes the response from the front of `*input`, and sets `done` once it is whole and right. */
Cause websocket_upgrade_take(WebsocketUpgrade *upgrade, const WebsocketOpening *opening,
                             Span *input, Error *detail);
