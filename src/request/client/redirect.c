#include "request/client/redirect.h"

#include <ctype.h>
#include <stdlib.h>

#include "base/memory.h"
#include "request/credentials.h"
#include "request/fields.h"
#include "request/input.h"
#include "request/message.h"
#include "request/template/escape.h"

/* The parts of a request's head. */
typedef struct {
    Span method, target, version, fields;
} Head;

static Head split_head(Span head)
{
    Span line = span_trim(span_cut(&head, '\n')), method = span_cut(&line, ' ');
    Span target = span_cut(&line, ' ');
    return (Head){method, target, line, head};
}

/*
 * Takes "scheme:" if the reference begins with one (RFC 3986, 3.1), and gives it without the ":".
 */
static Span take_scheme(Span *reference)
{
    Span rest = *reference, scheme = input_take_until(&rest, ":/?");
    if (!scheme.length || !isalpha((unsigned char)*scheme.data) ||
        !span_equal(span_take(&rest, 1), SPAN(":")))
        return (Span){0};
    *reference = rest;
    return scheme;
}

static bool parse_origin(bool tls, Span authority, Url *url)
{
    char *text = memory_printf("%s://%.*s", tls ? "https" : "http", SPAN_ARGS(authority));
    Error unused;
    bool ok = url_parse(text, url, &unused);
    free(text);
    return ok;
}

/*
 * A server knows itself by the request's Host header, which the user may have set to another name
 * than the URL's. It gives that name the header's port or, as nginx does, the one that it listens
 * on.
 */
static bool names_itself(const Url *named, const Url *present, Span host)
{
    Url known;
    if (!parse_origin(present->tls, host, &known))
        return false;
    if (named->port == present->port)
        known.port = present->port;
    bool is_same = url_is_same_origin(named, &known);
    url_free(&known);
    return is_same;
}

/* Moves `*origin` from the present one to the one that a Location names. */
static const char *find_origin(const Redirect *redirect, Span host, bool tls, Span authority,
                               uint8_t *origin)
{
    const Url *present = redirect->origins[*origin];
    if (tls == present->tls && span_equal_nocase(authority, host))
        return NULL;
    Url named;
    if (!parse_origin(tls, authority, &named))
        return "its host or port is not valid";
    bool is_found = names_itself(&named, present, host);
    for (unsigned i = 0; i < redirect->origin_count && !is_found; i++) {
        is_found = url_is_same_origin(&named, redirect->origins[i]);
        if (is_found)
            *origin = (uint8_t)i;
    }
    url_free(&named);
    return is_found ? NULL : "the run does not name that origin";
}

/* Takes the scheme and authority, if any, from the front of the reference. */
static const char *take_origin(const Redirect *redirect, Span host, Span *reference,
                               uint8_t *origin, bool *has_authority)
{
    Span scheme = take_scheme(reference);
    bool tls =
        scheme.length ? span_equal_nocase(scheme, SPAN("https")) : redirect->origins[*origin]->tls;
    *has_authority = span_starts_with(*reference, SPAN("//"));
    if (scheme.length && (!*has_authority || (!tls && !span_equal_nocase(scheme, SPAN("http")))))
        return "it is not an http:// or https:// URL";
    if (!*has_authority)
        return NULL;
    span_take(reference, 2);
    return find_origin(redirect, host, tls, input_take_until(reference, "/?"), origin);
}

/*
 * Appends the segments of a relative path to a path that began at `root` and ends in a slash, and
 * resolves "." and ".." as it goes (RFC 3986, 5.2.4).
 */
static void append_segments(Buffer *out, size_t root, Span path)
{
    while (path.length) {
        Span segment = input_take_until(&path, "/"), slash = span_take(&path, 1);
        if (span_equal(segment, SPAN(".."))) {
            if (out->length > root + 1)
                out->length--;
            while (out->data[out->length - 1] != '/')
                out->length--;
        } else if (!span_equal(segment, SPAN("."))) {
            escape_append(out, segment, ESCAPE_TARGET);
            buffer_append(out, slash);
        }
    }
}

/*
 * Resolves a reference's path and query against the last target (RFC 3986, 5.2.2). uriparser would
 * refuse much that servers send and clients follow, such as "?ids[]=1", spaces and UTF-8.
 */
static void append_target(Buffer *out, Span base, Span reference)
{
    Span path = input_take_until(&reference, "?"), base_path = input_take_until(&base, "?");
    size_t root = out->length;
    if (!path.length) {
        buffer_append(out, base_path);
        escape_append(out, reference.length ? reference : base, ESCAPE_TARGET);
        return;
    }
    buffer_append(out, SPAN("/"));
    if (*path.data == '/') {
        span_take(&path, 1);
    } else {
        span_take(&base_path, 1);
        while (base_path.length && base_path.data[base_path.length - 1] != '/')
            base_path.length--;
        append_segments(out, root, base_path);
    }
    append_segments(out, root, path);
    escape_append(out, reference, ESCAPE_TARGET);
}

static bool describes_body(Field field)
{
    return input_starts_with_nocase(field.name, "Content-") ||
           field_is(field, "Transfer-Encoding") || field_is(field, "Expect");
}

static bool turns_into_get(unsigned status, Span method)
{
    if (status == 303)
        return !span_equal(method, SPAN("HEAD"));
    return status <= 302 && span_equal(method, SPAN("POST"));
}

/* `new_origin` is NULL if the origin stays. */
static void append_fields(Buffer *out, Span fields, const Url *new_origin, bool drops_body)
{
    for (Field field; fields_next(&fields, &field);) {
        if (new_origin && field_is(field, "Host"))
            fields_add(out, field.name, span_of(new_origin->authority));
        else if (describes_body(field) ? !drops_body : !(new_origin && credentials_in_field(field)))
            fields_add(out, field.name, field.value);
    }
    buffer_append(out, SPAN("\r\n"));
}

const char *redirect_make(const Redirect *redirect, Request *request, Buffer *head)
{
    if (redirect->location.length > REDIRECT_LOCATION_MAX_BYTES)
        return "it is longer than the limit of 16 KiB";
    Head old = split_head(request->head);
    Span location = redirect->location, reference = span_cut(&location, '#');
    uint8_t origin = request->origin;
    bool has_authority = false;
    const char *fault =
        take_origin(redirect, fields_find(old.fields, "Host"), &reference, &origin, &has_authority);
    if (fault)
        return fault;
    bool is_get = turns_into_get(redirect->status, old.method);
    size_t start = head->length;
    buffer_append(head, is_get ? SPAN("GET") : old.method);
    buffer_append(head, SPAN(" "));
    append_target(head, has_authority ? SPAN("/") : old.target, reference);
    buffer_append(head, SPAN(" "));
    buffer_append(head, old.version);
    buffer_append(head, SPAN("\r\n"));
    append_fields(head, old.fields, origin == request->origin ? NULL : redirect->origins[origin],
                  is_get);
    request->head = (Span){head->data + start, head->length - start};
    request->head_is_constant = false;
    request->origin = origin;
    if (is_get) {
        request->body = (Span){0};
        request->chunk_body = false;
    }
    message_read_head(request);
    return NULL;
}
