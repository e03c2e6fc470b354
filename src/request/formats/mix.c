/* --mix: the .http files of VS Code's and JetBrains' HTTP clients. */
#include <ctype.h>

#include "base/memory.h"
#include "request/fields.h"
#include "request/formats/mix_reader.h"
#include "request/formats/request_line.h"

bool mix_next_line(MixReader *reader, Span *line)
{
    return !span_starts_with(reader->lines.rest, SPAN("###")) && lines_next(&reader->lines, line);
}

bool mix_expand(MixReader *reader, Span *text)
{
    size_t lines = 0;
    reader->expanded.length = 0;
    bool ok = input_check_utf8(*text, reader->error) &&
              variables_expand(&reader->variables, *text, &reader->expanded, reader->error);
    *text = (Span){buffer_text(&reader->expanded), reader->expanded.length};
    return ok && (!reader->catalog ||
                  template_check(*text, &reader->catalog->scope, &lines, reader->error));
}

/* "<> file" is an editor's link to a response that it saved. */
static bool belongs_to_request(Span line)
{
    return line.length && !mix_is_comment(line) && !variables_is_definition(line) &&
           !span_starts_with(line, SPAN("<> "));
}

static size_t find_last_line(MixReader reader)
{
    size_t last = 0;
    for (Span line; mix_next_line(&reader, &line);)
        last = belongs_to_request(span_trim(line)) ? reader.lines.number : last;
    return last;
}

/* The words after ### name the request, unless a @name does or they are a directive. */
static bool read_title(MixReader *reader, MixBlock *block)
{
    Span line = {0};
    if (span_starts_with(reader->lines.rest, SPAN("###")))
        lines_next(&reader->lines, &line);
    block->last_line = find_last_line(*reader);
    while (span_starts_with(line, SPAN("#")))
        span_take(&line, 1);
    for (line = span_trim(line); line.length && line.data[line.length - 1] == '#';)
        line.length--;
    line = span_trim(line);
    if (span_starts_with(line, SPAN("@")))
        return mix_read_comment(reader, block, line);
    buffer_append(&block->name, line);
    return true;
}

static bool check_version(const MixReader *reader, Span version)
{
    Span rest = version, number = input_take_until(&rest, " \t");
    rest = span_trim(rest);
    if (!version.length || !reader->catalog)
        return true;
    if (mix_is_comment(rest))
        return error_set(reader->error, "a comment needs a line of its own");
    if (input_starts_with_nocase(number, "HTTP/2"))
        return reader->catalog->spec->http2 || error_set(reader->error, "HTTP/2 needs --http2");
    return span_equal_nocase(version, SPAN("HTTP/1.1")) ||
           error_set(reader->error, "only HTTP/1.1 and HTTP/2 can be sent; --raw sends any bytes");
}

static bool read_request_line(MixReader *reader, MixBlock *block, Span line)
{
    static const char *const OTHER_KINDS[] = {"GRAPHQL", "WEBSOCKET", "WS",  "WSS",
                                              "GRPC",    "CURL",      "RUN", "IMPORT"};
    block->request_line = reader->lines.number;
    if (span_starts_with(line, SPAN("<")))
        return error_set(reader->error, "pre-request scripts are not run: use --script");
    if (!mix_expand(reader, &line))
        return false;
    RequestLine parts = request_line_split(line);
    Span method = parts.method.length ? parts.method : SPAN("GET");
    for (size_t i = 0; i < COUNT_OF(OTHER_KINDS); i++)
        if (span_equal_nocase(method, span_of(OTHER_KINDS[i])))
            return error_set(reader->error, "'%.*s' is not supported: only plain HTTP requests are",
                             SPAN_ARGS(method));
    for (size_t i = 0; i < method.length; i++)
        buffer_printf(&block->method, "%c", toupper((unsigned char)method.data[i]));
    request_line_append_target(&block->target, parts.target,
                               reader->catalog ? reader->catalog->spec->url : NULL);
    return request_line_check_target(parts.target, reader->error) &&
           check_version(reader, parts.version);
}

/* Acts on a trimmed line that is not sent. */
static bool read_aside(MixReader *reader, MixBlock *block, Span line)
{
    variables_define(&reader->variables, line);
    return !mix_is_comment(line) || mix_read_comment(reader, block, line);
}

/* Reads up to the request line. A block may have none, or one that is left out by its weight. */
static bool read_start(MixReader *reader, MixBlock *block)
{
    for (Span line; mix_next_line(reader, &line);) {
        line = span_trim(line);
        /* As in VS Code, a block that begins with a status line is a pasted response. */
        if (belongs_to_request(line))
            return !block->weight || span_starts_with(line, SPAN("HTTP/")) ||
                   read_request_line(reader, block, line);
        if (!read_aside(reader, block, line))
            return false;
    }
    return true;
}

/* VS Code continues a URL at a ? or an &. JetBrains' client does so on any indented line. */
static bool continues_target(Span target, Span line)
{
    bool indented = isblank((unsigned char)*line.data);
    line = span_trim(line);
    bool is_open = target.length && input_is_one_of(target.data[target.length - 1], "?&");
    return input_is_one_of(*line.data, "?&") ||
           (indented && (*line.data == '/' || span_starts_with(line, SPAN("HTTP/")) ||
                         (is_open && !mix_looks_like_field(line))));
}

static bool add_to_target(MixReader *reader, Buffer *target, Span text)
{
    if (!mix_expand(reader, &text))
        return false;
    Span version = request_line_take_version(&text);
    /* With the first parameter commented out, the next one begins the query. */
    if (span_starts_with(text, SPAN("&")) && !input_holds(buffer_span(target), '?')) {
        span_take(&text, 1);
        buffer_append(target, SPAN("?"));
    }
    buffer_append(target, text);
    return request_line_check_target(text, reader->error) && check_version(reader, version);
}

static bool read_rest_of_target(MixReader *reader, MixBlock *block)
{
    Span line;
    for (MixReader ahead = *reader; mix_next_line(&ahead, &line);) {
        Span trimmed = span_trim(line);
        bool is_comment = mix_is_comment(trimmed);
        if (!trimmed.length || !(is_comment || continues_target(buffer_span(&block->target), line)))
            break;
        reader->lines = ahead.lines;
        if (!(is_comment ? mix_read_comment(reader, block, trimmed)
                         : add_to_target(reader, &block->target, trimmed)))
            return false;
    }
    return true;
}

/*
 * Reads to the end of the block. A directive there was probably meant for the next request, but
 * lies on the wrong side of the ###, so it is applied to neither.
 */
static bool read_end(MixReader *reader, MixBlock *block)
{
    for (Span line; mix_next_line(reader, &line);)
        if (!read_aside(reader, block, span_trim(line)))
            return false;
    if (!block->stray_line)
        return true;
    reader->lines.number = block->stray_line;
    return error_set(reader->error, "no request follows this directive: put it below the ### and "
                                    "above the line of its request");
}

static bool check_encoding(const MixBlock *block, Span sent_target, Error *error)
{
    Span typed = buffer_span(&block->target), path = sent_target;
    span_take(&path, 1); /* the first slash may have been left out */
    return !block->forbids_encoding || !path.length ||
           memmem(typed.data, typed.length, path.data, path.length) ||
           error_set(error, "this URL must be encoded, which @no-auto-encoding forbids; --raw "
                            "sends any bytes");
}

static bool add_block(MixReader *reader, MixBlock *block)
{
    Catalog *catalog = reader->catalog;
    Buffer target = {0};
    Pattern *pattern = NULL;
    bool ok = url_append_target(&target, buffer_span(&block->target), catalog->spec->url,
                                reader->error) &&
              check_encoding(block, buffer_span(&target), reader->error) &&
              (pattern = catalog_add_pattern(catalog, reader->error)) != NULL;
    if (ok) {
        pattern->variables = reader->variables.used;
        reader->variables.used = (Secrets){0};
        pattern->expectation = block->expectation;
        block->expectation = (Expectation){0};
        block->draft.method = buffer_span(&block->method);
        block->draft.target = buffer_span(&target);
        if (!block->name.length) {
            buffer_printf(&block->name, "%.*s ", SPAN_ARGS(block->draft.method));
            shown_url(&block->name, block->draft.target, (Masking){.secrets = pattern->variables});
        }
        ok = draft_compile(&block->draft, catalog, pattern, reader->error) &&
             catalog_add_item(catalog, (Item){.weight = block->weight}, buffer_span(&block->name),
                              reader->error);
    }
    buffer_free(&target);
    if (!ok)
        reader->lines.number = block->request_line;
    return ok;
}

/* Like VS Code, this takes the ports 443 and 8443 for TLS. */
static void append_url_of_host(Buffer *url, Span host, bool tls)
{
    const char *colon = memrchr(host.data, ':', host.length);
    Span port = {colon, colon ? (size_t)(host.data + host.length - colon) : 0};
    tls |= span_equal(port, SPAN(":443")) || span_equal(port, SPAN(":8443"));
    buffer_printf(url, "%s://%.*s/", tls ? "https" : "http", SPAN_ARGS(host));
}

/* An editor would send the request to that host, so its credentials must not go to the first. */
static bool check_same_server(Buffer *first_url, Span host, Error *error)
{
    Url first;
    if (!url_parse(buffer_text(first_url), &first, error))
        return true; /* the caller reports that, when it parses this URL */
    Buffer url = {0}, unused = {0};
    append_url_of_host(&url, host, first.tls);
    bool ok = url_append_target(&unused, buffer_span(&url), &first, error);
    buffer_free(&url);
    buffer_free(&unused);
    url_free(&first);
    return ok;
}

/* A request names its server in its URL or, as the editors also allow, in a Host header. */
static bool note_server(MixReader *reader, const MixBlock *block, Buffer *first_url)
{
    Span target = buffer_span(&block->target);
    Span host = fields_find(buffer_span(&block->draft.fields), "Host");
    if (url_is_absolute(target)) {
        buffer_append(first_url, first_url->length ? SPAN("") : target);
    } else if (host.length && !first_url->length) {
        append_url_of_host(first_url, host, false);
    } else if (host.length && !check_same_server(first_url, host, reader->error)) {
        reader->lines.number = block->request_line;
        return false;
    }
    return true;
}

static bool read_request(MixReader *reader, MixBlock *block, Buffer *first_url)
{
    if (!read_rest_of_target(reader, block) || !mix_read_fields(reader, block))
        return false;
    if (first_url)
        return !block->weight || note_server(reader, block, first_url);
    return mix_read_body(reader, block) && (!block->weight || add_block(reader, block));
}

static bool read_block(MixReader *reader, MixBlock *block, Buffer *first_url)
{
    return read_title(reader, block) && read_start(reader, block) &&
           (!block->request_line || read_request(reader, block, first_url)) &&
           read_end(reader, block);
}

static void free_block(MixBlock *block)
{
    buffer_free(&block->name);
    buffer_free(&block->method);
    buffer_free(&block->target);
    buffer_free(&block->draft.fields);
    buffer_free(&block->draft.body);
    expect_free(&block->expectation);
}

/* Reads into a catalog or, without one, only for the server that the file names. */
static bool read_blocks(const char *path, Catalog *catalog, Buffer *first_url, Error *error)
{
    MixReader reader = {.catalog = catalog, .error = error};
    bool ok = lines_open(&reader.lines, path, error);
    variables_open(&reader.variables, reader.lines);
    while (ok && reader.lines.rest.length) {
        MixBlock block = {.weight = 1000};
        ok =
            read_block(&reader, &block, first_url) || input_blame(path, reader.lines.number, error);
        free_block(&block);
    }
    variables_close(&reader.variables);
    buffer_free(&reader.expanded);
    lines_close(&reader.lines);
    return ok;
}

bool mix_read(Catalog *catalog, const char *path, Error *error)
{
    return read_blocks(path, catalog, NULL, error) &&
           (catalog->item_count ||
            error_set(error, "%s holds no request with a weight above 0", path));
}

bool mix_first_url(const char *path, Buffer *url, Error *error)
{
    return read_blocks(path, NULL, url, error);
}
