/* --raw: files that each hold one request, sent as they are. */
#include <stdlib.h>

#include "base/memory.h"
#include "base/text.h"
#include "request/catalog.h"
#include "request/fields.h"
#include "request/input.h"
#include "request/message.h"

/* Takes the request line and the fields, giving each a CRLF. Comments may come before them. */
static bool take_head(Lines *lines, const Scope *scope, Buffer *head, Error *error)
{
    for (Span line; lines_next(lines, &line);) {
        if (!head->length && (!span_trim(line).length || input_is_comment(line)))
            continue;
        if (!span_trim(line).length)
            break;
        if (!template_check(line, scope, &lines->number, error))
            return false;
        buffer_append(head, line);
        buffer_append(head, SPAN("\r\n"));
    }
    return true;
}

static bool compile_head(Pattern *pattern, Span head, Scope *scope, Error *error)
{
    bool ok = template_add_target(&pattern->head, span_cut(&head, '\n'), scope, error);
    while (ok && head.length) {
        buffer_append(&pattern->head.text, SPAN("\n"));
        Span line = span_cut(&head, '\n'), value = line, name = span_cut(&value, ':');
        if (pattern->body.piece_count && span_equal_nocase(name, SPAN("Content-Length"))) {
            buffer_printf(&pattern->head.text, "%.*s: ", SPAN_ARGS(name));
            template_add_length_piece(&pattern->head);
            buffer_append(&pattern->head.text, SPAN("\r"));
        } else {
            ok = template_add_field(&pattern->head, name, line, scope, error);
        }
    }
    buffer_append(&pattern->head.text, SPAN("\n\r\n"));
    return ok;
}

static size_t first_body_bytes(const Pattern *pattern)
{
    Buffer body = {0};
    template_append(&body, &pattern->body, &(Filling){0});
    size_t length = body.length;
    buffer_free(&body);
    return length;
}

/* Editors end a file with a newline. It is the body's only if the typed length counts it. */
static void trim_varying_body(Pattern *pattern, Span head)
{
    Buffer *body = &pattern->body.text;
    uint64_t typed = 0;
    if (!span_to_u64(fields_find(head, "Content-Length"), &typed))
        return;
    for (size_t length = first_body_bytes(pattern);
         length != typed && input_is_one_of(body->data[body->length - 1], "\r\n"); length--)
        body->length--;
}

/* A malformed request may be the point of the file, so over HTTP/1.1 it only gets a remark. */
static bool check_framing(Pattern *pattern, const SourceSpec *spec, const char *path, Error *error)
{
    Buffer sample = {0};
    Filling filling = {.body_bytes = first_body_bytes(pattern)};
    template_append(&sample, &pattern->head, &filling);
    template_append(&sample, &pattern->body, &filling);
    Span rest = buffer_span(&sample);
    Request request;
    bool chunked = false, unused;
    bool whole = message_take(&rest, &request, &chunked, error);
    bool ends = whole && !span_trim(rest).length && rest.length <= pattern->body.text.length;
    if (ends && !(pattern->body.piece_count && !request.body.length))
        pattern->body.text.length -= rest.length;
    bool has_more = whole && !ends && message_take(&rest, &request, &unused, error);
    buffer_free(&sample);
    if (has_more)
        return error_set(error,
                         "the file holds several requests: give each a file, and use --pipeline");
    if (chunked && (pattern->body.counters || spec->expect_echo))
        return error_set(error,
                         "a chunked body here cannot take {SEQ}, {CSV} or --expect-echo: use "
                         "--body with --chunked");
    if (whole && !ends)
        error_format(error, "the body is longer than its head says");
    if (spec->http2)
        return ends ? message_check_http2(buffer_span(&pattern->head.text), error)
                    : error_set(error,
                                "a malformed request cannot be sent with --http2 or --http3: %s",
                                error->text);
    if (!ends)
        text_complain("%s is sent as it is, but is malformed: %s", path, error->text);
    return true;
}

/* Whether the text is that long, leaving out any of the blank space at its end. */
static bool has_length(Span text, uint64_t length)
{
    return span_take(&text, length).length == length && !span_trim(text).length;
}

/*
 * An editor or git may have changed the body's line ends since its length was counted. If the
 * length is wrong for the body as it is, but right with LF or with CRLF, the body had those.
 */
static void append_body(Buffer *body, Span saved, Span head)
{
    const Span line_ends[] = {SPAN("\n"), SPAN("\r\n")};
    uint64_t length = 0;
    bool is_wrong = span_to_u64(fields_find(head, "Content-Length"), &length) &&
                    !has_length(saved, length) && !template_has_placeholder(saved);
    for (size_t i = 0; is_wrong && i < COUNT_OF(line_ends); i++) {
        Lines lines = {.rest = saved};
        for (Span line; lines_next(&lines, &line);) {
            buffer_append(body, lines.number > 1 ? line_ends[i] : SPAN(""));
            buffer_append(body, line);
        }
        buffer_append(body, span_ends_with(saved, SPAN("\n")) ? line_ends[i] : SPAN(""));
        if (has_length(buffer_span(body), length))
            return;
        body->length = 0;
    }
    buffer_append(body, saved);
}

static bool compile(Catalog *catalog, Lines *lines, Span head, Error *error)
{
    Pattern *pattern = catalog_add_pattern(catalog, error);
    if (!pattern)
        return false;
    append_body(&pattern->body.text, lines->rest, head);
    if (!template_compile_body(&pattern->body, fields_find(head, "Content-Type"), &catalog->scope,
                               error))
        return false;
    if (pattern->body.piece_count)
        trim_varying_body(pattern, head);
    if (!compile_head(pattern, head, &catalog->scope, error) ||
        !check_framing(pattern, catalog->spec, lines->path, error))
        return false;
    pattern_finish(pattern);
    return true;
}

static bool check_has_request(const Buffer *head, const char *path, Error *error)
{
    return head->length || error_set(error, "%s holds no request", path);
}

static bool read_file(Catalog *catalog, const char *path, Error *error)
{
    Lines lines;
    Buffer head = {0};
    bool ok = lines_open(&lines, path, error);
    ok = ok && (take_head(&lines, &catalog->scope, &head, error) ||
                input_blame(path, lines.number, error));
    ok = ok && check_has_request(&head, path, error);
    size_t line = lines.number + 1;
    ok = ok && (template_check(lines.rest, &catalog->scope, &line, error) ||
                input_blame(path, line, error));
    ok = ok && (compile(catalog, &lines, buffer_span(&head), error) ||
                error_set(error, "%s: %s", path, error->text));
    buffer_free(&head);
    lines_close(&lines);
    return ok;
}

/* The file's name, with its folder only if another of the files has the same name. */
static Span entry_name(Span path, Span paths)
{
    while (paths.length) {
        Span other = span_trim(span_cut(&paths, ','));
        if (span_equal(span_after_last(other, '/'), span_after_last(path, '/')) &&
            !span_equal(other, path))
            return path;
    }
    return span_after_last(path, '/');
}

bool raw_read(Catalog *catalog, const char *paths, Error *error)
{
    bool ok = true;
    for (Span rest = span_of(paths); ok && rest.length;) {
        Span typed = span_trim(span_cut(&rest, ','));
        char *path = span_copy(typed);
        ok = read_file(catalog, path, error) &&
             catalog_add_item(catalog, (Item){.weight = 1}, entry_name(typed, span_of(paths)),
                              error);
        free(path);
    }
    return ok;
}

bool raw_first_url(const char *path, Buffer *url, Error *error)
{
    Lines lines;
    Buffer head = {0};
    bool ok = lines_open(&lines, path, error) &&
              take_head(&lines, &(Scope){.literal = true}, &head, error) &&
              check_has_request(&head, path, error);
    Span host = fields_find(buffer_span(&head), "Host");
    if (host.length)
        buffer_printf(url, "http://%.*s/", SPAN_ARGS(host));
    buffer_free(&head);
    lines_close(&lines);
    return ok;
}
