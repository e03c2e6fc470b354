/* What HTTP/3 makes of the bytes on one stream, as text. */
#pragma once

#include "proto/http3_streams.h"

typedef struct {
    ClientContext context;
    Buffer *out;
} Http3Trace;

static inline void http3_trace_field(ClientContext *context, Exchange *exchange, Span name,
                                     Span value)
{
    buffer_printf(((Http3Trace *)context)->out, "<%u %.*s=%.*s>", exchange->status, SPAN_ARGS(name),
                  SPAN_ARGS(value));
}

static inline void http3_trace_trailer(ClientContext *context, Exchange *exchange, Span name,
                                       Span value)
{
    buffer_printf(((Http3Trace *)context)->out, "trailer");
    http3_trace_field(context, exchange, name, value);
}

static inline void http3_trace_body(ClientContext *context, Exchange *exchange, Span bytes)
{
    (void)exchange;
    buffer_append(((Http3Trace *)context)->out, bytes);
}

/*
 * Appends the events of a response that comes in pieces of this size, and then "[STATUS, BYTES]"
 * or "[fault CODE]".
 */
static inline void http3_trace_response(Http3Qpack *qpack, Span bytes, size_t piece_bytes,
                                        Buffer *out)
{
    Http3Trace trace = {.context = {.events = {.field = http3_trace_field,
                                               .trailer = http3_trace_trailer,
                                               .body = http3_trace_body},
                                    .want_fields = true,
                                    .want_body = true,
                                    .shared = qpack},
                        .out = out};
    Exchange exchange = {0};
    Http3Response response = HTTP3_NO_RESPONSE_YET;
    Http3Fault fault;
    do {
        Span piece = span_take(&bytes, piece_bytes);
        fault = http3_response_take(&response, &trace.context, &exchange, piece, !bytes.length);
    } while (bytes.length && !fault.cause);
    if (fault.cause)
        buffer_printf(out, "[fault %x]", fault.code);
    else
        buffer_printf(out, "[%u, %zu]", exchange.status, (size_t)exchange.received_bytes);
    buffer_free(&response.reader.gathered);
}

/* Likewise for a stream of the server's own that stays open: "[goaway ID]", "[fault CODE]" or "".
 */
static inline void http3_trace_notices(Http3Control *control, Span bytes, size_t piece_bytes,
                                       Buffer *out)
{
    Http3Notices notices = {0};
    Http3Fault fault = {0};
    while (bytes.length && !fault.cause)
        fault = http3_notices_take(&notices, control, span_take(&bytes, piece_bytes), false);
    if (fault.cause)
        buffer_printf(out, "[fault %x]", fault.code);
    else if (control->goes_away)
        buffer_printf(out, "[goaway %zu]", (size_t)control->refused_from_id);
    buffer_free(&notices.reader.gathered);
}
