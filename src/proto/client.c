#include "proto/client.h"

#include "proto/event_splitter.h"

/* Most names differ in length, which is cheaper to see here than through a call. */
static inline bool is_named(Span name, Span wanted)
{
    return name.length == wanted.length && span_equal_nocase(name, wanted);
}

bool client_wants_field(const ClientContext *context, Span name, Span value)
{
    if (context->want_fields)
        return true;
    if (is_named(name, SPAN("content-type"))) {
        const Span grpc = SPAN("application/grpc");
        return stream_format_of(value) || span_equal_nocase(span_take(&value, grpc.length), grpc);
    }
    return is_named(name, SPAN("location")) || is_named(name, SPAN("content-encoding")) ||
           is_named(name, SPAN("grpc-status")) || is_named(name, SPAN("grpc-message")) ||
           is_named(name, SPAN("grpc-encoding"));
}
