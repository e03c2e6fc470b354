/*
 * One connection's requests and their answers. It puts bytes on the outlet but never flushes or
 * reads, and keeps no time.
 */
#pragma once

#include "proto/http1.h"
#include "serve/event_source.h"
#include "serve/websocket_echo.h"

typedef enum {
    RESPONDER_READING,
    RESPONDER_DELAYING, /* for responder_delay_ns, until responder_end_delay */
    RESPONDER_FILLING,  /* more of a response is to be put in a later turn */
    RESPONDER_FINISHED, /* the client sent its last request: close once all is sent */
    RESPONDER_GAVE_UP,  /* likewise, but the client may still be sending */
} ResponderPhase;

enum { RESPONDER_ADDEND_BYTES = 31 };

/* The request that is being read or answered. */
typedef struct {
    Route route;
    EventSource *events; /* if the route streams, or did before it was refused */
    uint8_t hosts;       /* how many Host fields came, up to 2 */
    bool has_start_line, in_body, expects_continue, has_bad_host, has_other_coding;
    bool head_is_put; /* of the response, so it is too late for another status */
    union {
        WebsocketOffer offer;
        struct {
            uint8_t length;
            char text[RESPONDER_ADDEND_BYTES];
        } addend; /* the body of a sum */
    };
} ResponderRequest;

typedef struct {
    ResponderPhase phase;
    Http1Scanner scanner;
    ResponderRequest request;
    WebsocketEcho *websocket; /* after an upgrade */
} Responder;

void responder_init(Responder *responder);

/* Frees the state. True if it may have put a WebSocket close frame, which the caller flushes. */
bool responder_close(Responder *responder, Outlet *outlet);

/*
 * Goes on with a response that was left for this turn, then takes requests from the front of
 * `*input` until the phase changes or the outlet is full. The input must be writable, and stay as
 * it is until the link is flushed.
 */
void responder_take(Responder *responder, Outlet *outlet, Span *input);

/* While it is delaying: how long after the request it has more to put. */
int64_t responder_delay_ns(const Responder *responder);

/* Puts what is due this long after the request. A stream may then be delaying again. */
void responder_end_delay(Responder *responder, Outlet *outlet, int64_t elapsed_ns);

static inline bool responder_has_ended(const Responder *responder)
{
    return responder->phase >= RESPONDER_FINISHED;
}

/* What the client has left half sent. */
typedef enum { AWAITS_NOTHING, AWAITS_HEAD, AWAITS_BODY } ResponderWait;

ResponderWait responder_awaits(const Responder *responder);
