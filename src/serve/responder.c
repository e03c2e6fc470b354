#include "serve/responder.h"

#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/units.h"

#define PLAIN_TEXT "Content-Type: text/plain\r\n"
#define OCTET_STREAM "Content-Type: application/octet-stream\r\n"

void responder_init(Responder *responder)
{
    *responder = (Responder){.scanner = {.scans_requests = true, .want_fields = true}};
}

bool responder_close(Responder *responder, Outlet *outlet)
{
    bool farewell = responder->websocket && !responder_has_ended(responder);
    if (farewell)
        websocket_echo_close(responder->websocket, outlet, WEBSOCKET_CODE_GOING_AWAY);
    free(responder->websocket);
    event_source_free(responder->request.events);
    http1_reset(&responder->scanner);
    return farewell;
}

ResponderWait responder_awaits(const Responder *responder)
{
    if (responder->websocket)
        return websocket_is_between_messages(&responder->websocket->scanner) ? AWAITS_NOTHING
                                                                             : AWAITS_BODY;
    if (responder->request.in_body)
        return AWAITS_BODY;
    return http1_is_between_messages(&responder->scanner) ? AWAITS_NOTHING : AWAITS_HEAD;
}

/* Responses */

static void put_head(Responder *responder, Outlet *outlet, OutletHead head)
{
    const Http1Head *request = &responder->scanner.head;
    if (request->closes || responder->phase == RESPONDER_GAVE_UP)
        head.fields[1] = SPAN("Connection: close\r\n");
    else if (request->is_1_0)
        head.fields[1] = SPAN("Connection: keep-alive\r\n");
    outlet_put_head(outlet, &head);
    responder->request.head_is_put = true;
}

static void put_whole(Responder *responder, Outlet *outlet, unsigned status, Span fields, Span body)
{
    put_head(responder, outlet, (OutletHead){status, FRAMING_LENGTH, body.length, {fields}});
    if (!responder->request.route.is_head)
        outlet_put(outlet, body, LINK_COPY);
}

static void put_refusal(Responder *responder, Outlet *outlet, const Refusal *refusal)
{
    char fields[160];
    snprintf(fields, sizeof fields, PLAIN_TEXT "%s", refusal->fields ? refusal->fields : "");
    put_whole(responder, outlet, refusal->status, span_of(fields), span_of(refusal->text));
}

static void put_number(Responder *responder, Outlet *outlet)
{
    char room[OUTLET_NUMBER_BYTES];
    Span number = outlet_number(room, responder->request.route.number);
    put_whole(responder, outlet, 200, SPAN(PLAIN_TEXT), number);
}

static void put_status(Responder *responder, Outlet *outlet, unsigned status)
{
    OutletFraming framing = status == 204 || status == 304 ? FRAMING_NONE : FRAMING_LENGTH;
    Span location = status / 100 == 3 && status != 304 ? SPAN("Location: /\r\n") : SPAN("");
    put_head(responder, outlet, (OutletHead){status, framing, 0, {location}});
}

/* The head waits for the first of the body, so that the two leave in one write. */
static void put_echo(Responder *responder, Outlet *outlet, Span bytes)
{
    const Http1Head *request = &responder->scanner.head;
    if (!responder->request.head_is_put)
        put_head(responder, outlet,
                 (OutletHead){200,
                              request->chunked ? FRAMING_CHUNKS : FRAMING_LENGTH,
                              request->has_length ? request->content_length : 0,
                              {SPAN(OCTET_STREAM)}});
    if (request->chunked)
        outlet_put_chunk(outlet, bytes, LINK_UNTIL_FLUSH);
    else
        outlet_put(outlet, bytes, LINK_UNTIL_FLUSH);
}

/* Ends the connection, since what follows in it cannot be trusted to begin a request. */
static void give_up(Responder *responder, Outlet *outlet, const Refusal *refusal)
{
    responder->phase = RESPONDER_GAVE_UP;
    if (!responder->request.head_is_put)
        put_refusal(responder, outlet, refusal);
}

static void give_up_as_bad(Responder *responder, Outlet *outlet, Span why)
{
    char text[160];
    snprintf(text, sizeof text, "bad request: %.*s\n", SPAN_ARGS(why));
    give_up(responder, outlet, &(Refusal){400, NULL, text});
}

static void end_response(Responder *responder)
{
    responder->phase = responder->scanner.head.closes ? RESPONDER_FINISHED : RESPONDER_READING;
    if (responder->request.events)
        event_source_free(responder->request.events);
    responder->request = (ResponderRequest){0};
}

static void fill(Responder *responder, Outlet *outlet)
{
    int64_t *remaining = &responder->request.route.number;
    *remaining -= (int64_t)outlet_put_filler(outlet, (uint64_t)*remaining);
    if (*remaining)
        responder->phase = RESPONDER_FILLING;
    else
        end_response(responder);
}

int64_t responder_delay_ns(const Responder *responder)
{
    const ResponderRequest *request = &responder->request;
    return request->events ? event_source_next_ns(request->events)
                           : request->route.number * NS_PER_MS;
}

void responder_end_delay(Responder *responder, Outlet *outlet, int64_t elapsed_ns)
{
    EventSource *events = responder->request.events;
    if (!events)
        put_number(responder, outlet);
    if (!events || event_source_put_due(events, outlet, elapsed_ns))
        end_response(responder);
}

static void begin_stream(Responder *responder, Outlet *outlet)
{
    const EventSource *events = responder->request.events;
    put_head(responder, outlet,
             (OutletHead){200, FRAMING_CHUNKS, 0, {event_source_fields(events)}});
    event_source_begin(events, outlet);
    responder->phase = RESPONDER_DELAYING;
    responder_end_delay(responder, outlet, 0);
}

/* Requests */

/* Whether the text has only letters, digits and the characters of `others`. */
static bool is_made_of(Span text, const char *others)
{
    for (size_t i = 0; i < text.length; i++)
        if (!isalnum((unsigned char)text.data[i]) && !strchr(others, text.data[i]))
            return false;
    return true;
}

/* A name, or an address in brackets, and perhaps a port (RFC 9110, 7.2; RFC 3986, 3.2). */
static bool is_host(Span value)
{
    Span port = value;
    if (span_starts_with(value, SPAN("["))) {
        Span address = span_cut(&port, ']');
        bool is_closed = address.length < value.length;
        span_take(&address, 1);
        if (!is_closed || !address.length || !is_made_of(address, ":.%-_~") ||
            span_cut(&port, ':').length)
            return false;
    } else if (!is_made_of(span_cut(&port, ':'), ".-_~%!$&'()*+,;=")) {
        return false;
    }
    uint64_t number;
    return !port.length || (span_to_u64(port, &number) && number <= UINT16_MAX);
}

static void take_field(ResponderRequest *request, Span name, Span value)
{
    static const Refusal BAD_EXPECTATION = {417, NULL, "only 100-continue can be expected\n"};
    if (span_equal_nocase(name, SPAN("host"))) {
        request->hosts = request->hosts ? 2 : 1;
        request->has_bad_host = !is_host(value);
    } else if (span_equal_nocase(name, SPAN("expect"))) {
        request->expects_continue = true;
        if (!span_equal_nocase(value, SPAN("100-continue")))
            route_refuse(&request->route, &BAD_EXPECTATION);
    } else if (span_equal_nocase(name, SPAN("transfer-encoding"))) {
        request->has_other_coding |= !span_equal_nocase(value, SPAN("chunked"));
    } else if (request->route.kind == ROUTE_WEBSOCKET) {
        websocket_offer_read(&request->offer, name, value);
    }
}

static bool has_body(const Http1Head *head)
{
    return head->chunked || (head->has_length && head->content_length);
}

/* Why a head that the scanner accepted must be refused (RFC 9112, 3.2 and 6.1), or NULL. */
static const char *fault_of_head(const ResponderRequest *request, const Http1Head *head)
{
    if (request->hosts > 1 || (!request->hosts && !head->is_1_0))
        return "exactly one Host is needed";
    if (request->has_bad_host)
        return "the Host is not a name or an address, with an optional port";
    if (request->has_other_coding)
        return "a transfer coding other than chunked";
    if (request->route.kind == ROUTE_WEBSOCKET && (head->is_1_0 || has_body(head)))
        return "a WebSocket upgrade needs HTTP/1.1 and no body";
    if (route_streams(request->route) && head->is_1_0)
        return "a stream needs HTTP/1.1";
    return NULL;
}

static void end_head(Responder *responder, Outlet *outlet)
{
    static const Refusal LONG_BODY = {413, NULL, "a body must be shorter than 2^63 bytes\n"};
    ResponderRequest *request = &responder->request;
    const Http1Head *head = &responder->scanner.head;
    const char *fault = fault_of_head(request, head);
    request->in_body = true;
    if (fault) {
        give_up_as_bad(responder, outlet, span_of(fault));
    } else if (head->content_length > INT64_MAX) {
        give_up(responder, outlet, &LONG_BODY);
    } else if (request->expects_continue && has_body(head) && !head->is_1_0) {
        if (request->route.kind == ROUTE_REFUSED)
            give_up(responder, outlet, request->route.refusal);
        else
            outlet_put(outlet, SPAN("HTTP/1.1 100 Continue\r\n\r\n"), LINK_COPY);
    }
}

static void take_body(Responder *responder, Outlet *outlet, Span bytes)
{
    static const Refusal LONG_ADDEND = {400, NULL, "the body is too long for a number\n"};
    ResponderRequest *request = &responder->request;
    if (request->route.kind == ROUTE_ECHO) {
        put_echo(responder, outlet, bytes);
    } else if (request->route.kind == ROUTE_SUM) {
        if (bytes.length > sizeof request->addend.text - request->addend.length) {
            route_refuse(&request->route, &LONG_ADDEND);
            return;
        }
        memcpy(request->addend.text + request->addend.length, bytes.data, bytes.length);
        request->addend.length += (uint8_t)bytes.length;
    } else if (route_streams(request->route)) {
        event_source_take_body(request->events, &request->route, bytes);
    }
}

/* The last reasons to refuse a request, which are known only once it is whole. */
static void choose_route(ResponderRequest *request)
{
    if (request->route.kind == ROUTE_SUM && request->addend.length) {
        Span addend = span_trim((Span){request->addend.text, request->addend.length});
        if (addend.length)
            route_add(&request->route, addend);
    } else if (request->route.kind == ROUTE_WEBSOCKET) {
        const Refusal *refusal = websocket_offer_check(&request->offer);
        if (refusal)
            route_refuse(&request->route, refusal);
    } else if (route_streams(request->route)) {
        event_source_end_request(request->events, &request->route);
    }
}

static void end_request(Responder *responder, Outlet *outlet)
{
    Route *route = &responder->request.route;
    choose_route(&responder->request);
    switch (route->kind) {
    case ROUTE_REFUSED:
        put_refusal(responder, outlet, route->refusal);
        break;
    case ROUTE_INDEX:
        put_whole(responder, outlet, 200, SPAN(PLAIN_TEXT), span_of(ROUTE_INDEX_TEXT));
        break;
    case ROUTE_SUM:
        put_number(responder, outlet);
        break;
    case ROUTE_ECHO:
        put_echo(responder, outlet, SPAN(""));
        break;
    case ROUTE_STATUS:
        put_status(responder, outlet, (unsigned)route->number);
        break;
    case ROUTE_DELAY:
        responder->phase = RESPONDER_DELAYING;
        if (!route->number)
            responder_end_delay(responder, outlet, 0);
        return;
    case ROUTE_BYTES:
        put_head(responder, outlet,
                 (OutletHead){200, FRAMING_LENGTH, (uint64_t)route->number, {SPAN(OCTET_STREAM)}});
        if (route->is_head)
            break;
        fill(responder, outlet);
        return;
    case ROUTE_WEBSOCKET:
        responder->websocket = websocket_echo_start(&responder->request.offer, outlet);
        return;
    case ROUTE_EVENTS:
    case ROUTE_CHAT:
    case ROUTE_COMPLETION:
        begin_stream(responder, outlet);
        return;
    }
    end_response(responder);
}

/* Scans until a request ends, the input does, or the responder gives up. */
static void take_request(Responder *responder, Outlet *outlet, Span *input)
{
    static const Refusal LONG_TARGET = {414, NULL, "the request line is longer than 16 KiB\n"};
    for (Http1Event event; responder->phase == RESPONDER_READING;) {
        switch (http1_scan(&responder->scanner, input, &event)) {
        case HTTP1_NEED_MORE:
            return;
        case HTTP1_START:
            responder->request.has_start_line = true;
            responder->request.route = route_find(event.name, event.value);
            if (route_streams(responder->request.route))
                responder->request.events =
                    event_source_new(&responder->request.route, event.value);
            break;
        case HTTP1_FIELD:
            take_field(&responder->request, event.name, event.value);
            break;
        case HTTP1_HEAD_END:
            end_head(responder, outlet);
            break;
        case HTTP1_BODY:
            take_body(responder, outlet, event.value);
            break;
        case HTTP1_TRAILER:
            break;
        case HTTP1_END:
            end_request(responder, outlet);
            return;
        case HTTP1_TOO_LARGE:
            if (responder->request.has_start_line)
                give_up_as_bad(responder, outlet, event.value);
            else
                give_up(responder, outlet, &LONG_TARGET);
            return;
        case HTTP1_MALFORMED:
            give_up_as_bad(responder, outlet, event.value);
            return;
        }
    }
}

void responder_take(Responder *responder, Outlet *outlet, Span *input)
{
    if (responder->phase == RESPONDER_FILLING)
        fill(responder, outlet);
    while (input->length && responder->phase == RESPONDER_READING && !outlet_is_full(outlet)) {
        if (!responder->websocket)
            take_request(responder, outlet, input);
        else if (!websocket_echo_take(responder->websocket, outlet, span_take(input, SIZE_MAX)))
            responder->phase = RESPONDER_GAVE_UP;
    }
}
