/* One request, in the form that every protocol takes. */
#pragma once

#include <stdint.h>

#include "base/span.h"

/* The bytes stay as they are until the request has its outcome. */
typedef struct {
    Span head;          /* in HTTP/1.1's syntax, from the request line through the blank line */
    Span body;          /* for WebSocket, the message */
    uint32_t tag;       /* the source's own, to know the request again when its reply is checked */
    uint16_t entry;     /* its row in the result's entries */
    uint8_t origin;     /* where it goes: its place in the source's origins, 0 for the run's URL */
    bool is_head;       /* the method is HEAD, so the response has no body */
    bool is_connect;    /* the method is CONNECT, so a 2xx has no body and is the last response */
    bool closes;        /* in HTTP/1, it is its connection's last request (RFC 9112, 9.3 and 9.6) */
    bool idempotent;    /* it may be sent again (RFC 9110, 9.2.2) */
    bool chunk_body;    /* the head announces chunks, and HTTP/1.1 must frame `body` as such */
    bool streams_reply; /* it is a gRPC call whose replies are a stream of events */
    bool head_is_constant; /* head.data never changes in this run, so its translation is cached */
} Request;
