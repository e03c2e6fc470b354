#include "request/traceparent.h"

#include "proto/request.h"

Span traceparent_find(Span head)
{
    const Span name = SPAN(TRACEPARENT_NAME ":");
    for (span_cut(&head, '\n'); head.length > name.length;) {
        Span from = head;
        span_cut(&head, '\n');
        if ((*from.data | 0x20) == *name.data &&
            span_equal_nocase((Span){from.data, name.length}, name))
            return span_take(&from, from.length - head.length);
    }
    return (Span){0};
}

void traceparent_show(Buffer *head, TraceId id)
{
    if (!trace_id_is_set(id) || !head->length)
        return;
    for (Span line; (line = traceparent_find(buffer_span(head))).length;) {
        size_t at = (size_t)(line.data - head->data);
        head->length -= line.length;
        memmove(head->data + at, head->data + at + line.length, head->length - at);
    }
    char value[TRACEPARENT_BYTES];
    trace_id_put_parent(id, value);
    head->length = request_open_head(buffer_span(head)).length;
    buffer_printf(head, TRACEPARENT_NAME ": %.*s\r\n\r\n", TRACEPARENT_BYTES, value);
}
