#include "request/message.h"

#include "base/memory.h"
#include "proto/http1.h"
#include "request/fields.h"

void message_read_head(Request *request)
{
    static const Span IDEMPOTENT[] = {{"GET ", 4},    {"HEAD ", 5},    {"PUT ", 4},
                                      {"DELETE ", 7}, {"OPTIONS ", 8}, {"TRACE ", 6}};
    request->is_head = span_starts_with(request->head, SPAN("HEAD "));
    request->idempotent = false;
    for (size_t i = 0; i < COUNT_OF(IDEMPOTENT) && !request->idempotent; i++)
        request->idempotent = span_starts_with(request->head, IDEMPOTENT[i]);
    request->is_connect = span_starts_with(request->head, SPAN("CONNECT "));

    Span rest = request->head, line = span_trim(span_cut(&rest, '\n'));
    bool says_close = false, persists = !span_ends_with(line, SPAN(" HTTP/1.0"));
    for (Field field; fields_next(&rest, &field);) {
        if (field_is(field, "Connection")) {
            says_close |= http1_list_has(field.value, SPAN("close"));
            persists |= http1_list_has(field.value, SPAN("keep-alive"));
        }
    }
    request->closes = says_close || !persists;
}

bool message_only_reads(Span method)
{
    return span_equal(method, SPAN("GET")) || span_equal(method, SPAN("HEAD"));
}

bool message_anticipates_body(Span method)
{
    return span_equal(method, SPAN("POST")) || span_equal(method, SPAN("PUT")) ||
           span_equal(method, SPAN("PATCH"));
}

bool message_take(Span *rest, Request *request, bool *chunked, Error *error)
{
    Http1Scanner scanner = {.scans_requests = true};
    Http1Event event = {0};
    Span whole = *rest;
    size_t head_bytes = 0;
    Http1Kind kind;
    while ((kind = http1_scan(&scanner, rest, &event)) == HTTP1_HEAD_END || kind == HTTP1_BODY)
        if (kind == HTTP1_HEAD_END)
            head_bytes = whole.length - rest->length;
    *chunked = scanner.head.chunked;
    if (kind == HTTP1_NEED_MORE)
        error_format(error, head_bytes ? "the body is shorter than its head says"
                                       : "the head does not end with a blank line");
    else if (kind != HTTP1_END)
        error_format(error, "%.*s", SPAN_ARGS(event.value));
    http1_reset(&scanner);
    if (kind != HTTP1_END)
        return false;
    whole.length -= rest->length;
    *request = (Request){.head = span_take(&whole, head_bytes)};
    request->body = whole;
    message_read_head(request);
    return true;
}

bool message_check_http2(Span head, Error *error)
{
    if (span_starts_with(span_cut(&head, '\n'), SPAN("CONNECT ")))
        return error_set(error, "CONNECT cannot be sent with --http2 or --http3");
    for (Field field; fields_next(&head, &field);) {
        if (field_is(field, "Transfer-Encoding"))
            return error_set(error, "a chunked body cannot be sent with --http2 or --http3");
        if (field_is(field, "Upgrade") ||
            (field_is(field, "TE") && !span_equal_nocase(field.value, SPAN("trailers"))))
            return error_set(error, "the header '%.*s' cannot be sent with --http2 or --http3",
                             SPAN_ARGS(field.name));
    }
    return true;
}
