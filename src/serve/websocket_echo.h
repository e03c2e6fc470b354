/* The server's side of /ws: the upgrade, then each frame sent back as it arrives. */
#pragma once

#include "proto/websocket.h"
#include "serve/outlet.h"
#include "serve/route.h"

/* What a request's fields said. All zeros before the first. */
typedef struct {
    bool upgrade, connection, version;
    uint8_t keys; /* how many came, up to 2; a bad one counts as 2 */
    char key[WEBSOCKET_KEY_LENGTH];
} WebsocketOffer;

void websocket_offer_read(WebsocketOffer *offer, Span name, Span value);

/* NULL when it is a valid opening handshake (RFC 6455, 4.2.1). */
const Refusal *websocket_offer_check(const WebsocketOffer *offer);

typedef struct {
    WebsocketScanner scanner;
    bool in_frame; /* an echoed frame is half put, so a close frame cannot follow */
} WebsocketEcho;

/* Puts the 101. Release the result with free(). */
WebsocketEcho *websocket_echo_start(const WebsocketOffer *offer, Outlet *outlet);

/* Takes all of `input`, which must be writable and stay until the flush. False once it has closed.
 */
bool websocket_echo_take(WebsocketEcho *echo, Outlet *outlet, Span input);

/* Puts a close frame, if one can be put. */
void websocket_echo_close(const WebsocketEcho *echo, Outlet *outlet, uint16_t code);
