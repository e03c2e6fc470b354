/* A chain of redirects. Each line is a byte that picks the status, and then a Location. */
#include <stdlib.h>

#include "request/client/redirect.h"
#include "request/fields.h"
#include "request/message.h"

/* The hop must be one well-formed request, for the origin that it goes to. */
static void check_hop(const Request *request, const Url *origin, bool has_left)
{
    Buffer wire = {0};
    buffer_append(&wire, request->head);
    buffer_append(&wire, request->body);
    Span rest = buffer_span(&wire);
    Request parsed;
    bool chunked;
    Error error;
    if (!message_take(&rest, &parsed, &chunked, &error) || rest.length)
        abort();
    Span fields = parsed.head;
    span_cut(&fields, '\n');
    if (!span_equal(fields_find(fields, "Host"), span_of(origin->authority)) ||
        has_left != !fields_find(fields, "Authorization").data)
        abort();
    buffer_free(&wire);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static const unsigned STATUSES[] = {301, 302, 303, 307, 308};
    Url home, away;
    Error error;
    if (!url_parse("http://a.test", &home, &error) || !url_parse("https://b.test:8", &away, &error))
        abort();
    const Url *origins[] = {&home, &away};
    Request request = {.head = SPAN("POST /p/q?r HTTP/1.1\r\nHost: a.test\r\nAuthorization: x\r\n"
                                    "Content-Length: 2\r\n\r\n"),
                       .body = SPAN("hi")};
    Buffer head = {0};
    bool has_left = false;
    for (Span rest = {(const char *)data, size < 2000 ? size : 2000}; rest.length;) {
        unsigned status = STATUSES[(uint8_t)*span_take(&rest, 1).data % 5];
        Buffer next = {0};
        if (redirect_make(&(Redirect){status, span_cut(&rest, '\n'), origins, 2}, &request, &next))
            break;
        buffer_free(&head);
        head = next;
        has_left |= request.origin != 0;
        check_hop(&request, origins[request.origin], has_left);
    }
    buffer_free(&head);
    url_free(&home);
    url_free(&away);
    return 0;
}
