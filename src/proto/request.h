/* One request, in the form that every protocol takes. */
#pragma once

#include <stdint.h>

#include "base/trace_id.h"

/* The bytes stay as they are until the request has its outcome. */
typedef struct {
    Span head;          /* in HTTP/1.1's syntax, from the request line through the blank line */
    Span body;          /* for WebSocket, the message */
    TraceId trace;      /* if it is set, the protocol adds a traceparent, which `head` then lacks */
    uint32_t data_row;  /* the row of --data that filled it, from 1; or 0 */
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

/* A head without its blank line, so that another field can follow. */
static inline Span request_open_head(Span head)
{
    head.length -= head.length > 0;
    head.length -= head.length && head.data[head.length - 1] == '\r';
    return head;
}
