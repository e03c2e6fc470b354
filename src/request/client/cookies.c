#include "request/client/cookies.h"

#include <assert.h>

#include "net/clock.h"
#include "request/fields.h"

static bool keeps_cookies(const Feed *feed, const Request *request)
{
    return feed->source->catalog.patterns[request->tag].step.keeps_cookies;
}

/*
 * As in curl, cookies belong to the name in the Host header, which is the one that the server
 * knows. `*own` gets the value of the request's own Cookie header, if it has one.
 */
static JarVisit visit_of(const Feed *feed, const Request *request, Span *own)
{
    Span fields = request->head, line = span_cut(&fields, '\n'), host = {0};
    span_cut(&line, ' ');
    *own = (Span){0};
    for (Field field; fields_next(&fields, &field);) {
        if (span_equal_nocase(field.name, SPAN("Host")))
            host = field.value;
        else if (span_equal_nocase(field.name, SPAN("Cookie")))
            *own = field.value;
    }
    return jar_visit(host, span_cut(&line, ' '),
                     feed->source->catalog.origins[request->origin]->tls,
                     clock_read_ns(CLOCK_REALTIME_COARSE) / NS_PER_MS);
}

void cookies_send(Feed *feed, User *user, Request *request, Buffer *storage)
{
    user->jar_bytes = 0;
    if (!user->jar.first || !keeps_cookies(feed, request))
        return;
    Span own, rest = request->head;
    JarVisit visit = visit_of(feed, request, &own);
    Buffer *head = &feed->draft;
    head->length = 0;
    /* A request may have only one Cookie header, so they join the user's own if there is one. */
    size_t at =
        own.length ? (size_t)(own.data + own.length - rest.data) : rest.length - strlen("\r\n");
    buffer_append(head, span_take(&rest, at));
    if (!own.length)
        buffer_append(head, SPAN("Cookie"));
    size_t first = head->length;
    jar_append(&user->jar, &visit, own, head);
    if (head->length == first)
        return;
    if (!own.length) {
        head->data[first] = ':'; /* in place of the semicolon before the first cookie */
        buffer_append(head, SPAN("\r\n"));
    }
    user->jar_at = (uint32_t)at;
    user->jar_bytes = (uint32_t)(head->length - at);
    buffer_append(head, rest);
    feed_adopt_draft(feed, request, storage);
}

void cookies_withdraw(User *user, Request *request, Buffer *storage)
{
    if (!user->jar_bytes)
        return;
    assert(request->head.data == storage->data);
    request->head.length -= user->jar_bytes;
    char *at = storage->data + user->jar_at;
    memmove(at, at + user->jar_bytes, request->head.length - user->jar_at);
    user->jar_bytes = 0;
}

void cookies_receive(const Feed *feed, User *user, const Request *request, Span fields)
{
    if (!fields.length || !keeps_cookies(feed, request))
        return;
    Span own;
    JarVisit visit = visit_of(feed, request, &own);
    for (Field field; fields_next(&fields, &field);)
        if (field_is(field, "Set-Cookie"))
            jar_set(&user->jar, &visit, field.value);
}

Span cookies_find(const Feed *feed, const User *user, const Request *request, Span name)
{
    Span own;
    JarVisit visit = visit_of(feed, request, &own);
    return jar_find(&user->jar, &visit, name);
}
