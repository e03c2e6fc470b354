/*
 * HTTP Archive 1.2: {"log": {"entries": [...]}}. Most of such a file is the responses' bodies, so
 * it is scanned as it streams, and only the few members of an entry that matter are kept.
 */
#include <math.h>
#include <stdlib.h>

#include "base/json/value.h"
#include "base/units.h"
#include "request/fields.h"
#include "request/recorded/recorded.h"
#include "request/template/escape.h"

enum { ENTRIES_DEPTH = 3 };

bool recorded_is_har(Span start)
{
    JsonScanner scanner = {0};
    for (JsonToken token; (token = json_scan(&scanner, &start)).kind >= TOKEN_CLOSE;)
        if (token.kind == TOKEN_KEY && scanner.depth == 1 &&
            span_equal(token.text, SPAN("\"log\"")))
            return json_scan(&scanner, &start).kind == TOKEN_OBJECT;
    return false;
}

/* Scanning */

static JsonKind fail(RecordedFile *file, const char *what)
{
    Blocks *blocks = &file->blocks;
    if (!blocks->has_failed)
        error_format(&blocks->failure, "%s %s, at byte %s", blocks->path, what,
                     units_count((double)(blocks->read_bytes - blocks->rest.length)).text);
    blocks->has_failed = true;
    return TOKEN_NONE;
}

/*
 * Takes a whole token, or gives TOKEN_NONE after a failure. The token is appended to `kept`, with
 * any comma or colon before it unless `kept` is empty. That stops soon after the limit.
 */
static JsonKind take_token(RecordedFile *file, Buffer *kept)
{
    Span *rest = &file->blocks.rest;
    while (blocks_fill(&file->blocks)) {
        const char *from = rest->data;
        JsonToken token = json_scan(&file->scanner, rest);
        if (json_token_is_fault(token))
            return fail(file, "is not valid JSON");
        if (kept && !kept->length)
            buffer_append(kept, token.kind ? token.text : (Span){0});
        else if (kept && kept->length <= RECORDED_MAX_BYTES)
            buffer_append(kept, (Span){from, (size_t)(rest->data - from)});
        if (token.kind && !token.is_partial)
            return token.kind;
    }
    return fail(file, "is cut short");
}

/* Takes what is left of the objects and arrays that are open beyond this depth. */
static void leave_to(RecordedFile *file, unsigned depth, Buffer *kept)
{
    while (file->scanner.depth > depth && take_token(file, kept))
        continue;
}

/* Gives the next value's text in `file->text`, or an empty span if it is over the limit. */
static Span take_value(RecordedFile *file)
{
    unsigned depth = file->scanner.depth;
    file->text.length = 0;
    take_token(file, &file->text);
    leave_to(file, depth, &file->text);
    bool is_whole = !file->blocks.has_failed && file->text.length <= RECORDED_MAX_BYTES;
    return is_whole ? buffer_span(&file->text) : (Span){0};
}

/* Moves to the next member of the object at this depth, past any rest of the one before. */
static bool next_member(RecordedFile *file, unsigned depth)
{
    JsonKind kind;
    do {
        leave_to(file, depth, NULL);
        file->text.length = 0;
        kind = take_token(file, &file->text);
    } while (kind > TOKEN_KEY);
    return kind == TOKEN_KEY;
}

static bool key_is(const RecordedFile *file, Span quoted)
{
    return span_equal(buffer_span(&file->text), quoted);
}

static bool enter(RecordedFile *file, Span quoted_key, JsonKind kind)
{
    for (unsigned depth = file->scanner.depth; next_member(file, depth);)
        if (key_is(file, quoted_key))
            return take_token(file, NULL) == kind;
    return false;
}

/* An entry */

static Span member_text(Buffer *room, Span object, Span name)
{
    Span value = json_member(object, name);
    return recorded_json_text(room, json_text_kind(value) == TOKEN_STRING ? value : (Span){0});
}

static void read_fields(RecordedFile *file, Span list, Buffer *fields)
{
    Buffer name = {0};
    for (JsonItems items = {.rest = list}; json_items_next(&items);)
        recorded_add_field(fields, member_text(&name, items.value, SPAN("name")),
                           member_text(&file->scratch, items.value, SPAN("value")));
    buffer_free(&name);
}

/* Some programs give a form only as its parameters. */
static void join_form(RecordedFile *file, Span parameters)
{
    Buffer *body = &file->request.body, *room = &file->scratch;
    for (JsonItems items = {.rest = parameters}; json_items_next(&items);) {
        buffer_append(body, body->length ? SPAN("&") : SPAN(""));
        escape_append(body, member_text(room, items.value, SPAN("name")), ESCAPE_URL);
        buffer_append(body, SPAN("="));
        escape_append(body, member_text(room, items.value, SPAN("value")), ESCAPE_URL);
    }
}

static SkipReason read_body(RecordedFile *file, Span post_data)
{
    Recorded *request = &file->request;
    Span type = member_text(&file->scratch, post_data, SPAN("mimeType"));
    if (type.length && !fields_find(buffer_span(&request->fields), "Content-Type").data)
        recorded_add_field(&request->fields, SPAN("Content-Type"), type);
    bool is_form = span_starts_with(type, SPAN("application/x-www-form-urlencoded"));
    if (!member_text(&request->body, post_data, SPAN("text")).length && is_form)
        join_form(file, json_member(post_data, SPAN("params")));
    uint64_t sent_bytes = 0;
    span_to_u64(fields_find(buffer_span(&request->fields), "Content-Length"), &sent_bytes);
    return sent_bytes && !request->body.length ? SKIP_NO_BODY : SKIP_NONE;
}

static SkipReason read_request(RecordedFile *file, Span object)
{
    Recorded *request = &file->request;
    if (!object.length)
        return SKIP_TOO_LONG;
    if (!recorded_set_method(request, member_text(&file->scratch, object, SPAN("method"))))
        return SKIP_UNREADABLE;
    read_fields(file, json_member(object, SPAN("headers")), &request->fields);
    SkipReason fault = recorded_set_url(request, member_text(&file->scratch, object, SPAN("url")));
    return fault != SKIP_NONE ? fault : read_body(file, json_member(object, SPAN("postData")));
}

static double take_number(RecordedFile *file)
{
    return strtod(recorded_json_text(&file->scratch, take_value(file)).data, NULL);
}

static void read_response(RecordedFile *file)
{
    for (unsigned depth = file->scanner.depth; next_member(file, depth);) {
        if (key_is(file, SPAN("\"status\"")))
            file->request.status = (unsigned)fmin(fmax(take_number(file), 0), 999);
        else if (key_is(file, SPAN("\"headers\"")))
            read_fields(file, take_value(file), &file->request.response_fields);
    }
}

static SkipReason read_entry(RecordedFile *file)
{
    Recorded *request = &file->request;
    SkipReason fault = SKIP_UNREADABLE;
    bool is_cached = false;
    request->unix_ns = request->length_ns = 0;
    while (next_member(file, ENTRIES_DEPTH + 1)) {
        if (key_is(file, SPAN("\"request\"")))
            fault = read_request(file, take_value(file));
        else if (key_is(file, SPAN("\"startedDateTime\"")))
            recorded_set_time(request, recorded_json_text(&file->scratch, take_value(file)).data);
        else if (key_is(file, SPAN("\"time\"")))
            request->length_ns = (int64_t)(fmin(fmax(take_number(file), 0), 1e9) * NS_PER_MS);
        else if (key_is(file, SPAN("\"_fromCache\"")))
            is_cached = take_token(file, NULL) == TOKEN_STRING; /* "disk" or "memory" */
        else if (key_is(file, SPAN("\"response\"")) && take_token(file, NULL) == TOKEN_OBJECT)
            read_response(file);
    }
    return !request->unix_ns ? SKIP_UNREADABLE : is_cached ? SKIP_CACHED : fault;
}

bool recorded_next_har_entry(RecordedFile *file)
{
    if (json_scan_is_complete(&file->scanner))
        return false;
    if (!file->scanner.depth &&
        !(take_token(file, NULL) == TOKEN_OBJECT && enter(file, SPAN("\"log\""), TOKEN_OBJECT) &&
          enter(file, SPAN("\"entries\""), TOKEN_ARRAY)))
        fail(file, "has no list of entries");
    JsonKind kind = take_token(file, NULL);
    if (kind <= TOKEN_CLOSE) {
        leave_to(file, 0, NULL);
        return false;
    }
    file->number++;
    file->fault = kind == TOKEN_OBJECT ? read_entry(file) : SKIP_UNREADABLE;
    leave_to(file, ENTRIES_DEPTH, NULL);
    return !file->blocks.has_failed;
}
