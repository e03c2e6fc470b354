/* --mix: the .http files of VS Code's and JetBrains' HTTP clients. */
#include <ctype.h>

#include "base/memory.h"
#include "request/credentials.h"
#include "request/fields.h"
#include "request/formats/mix_reader.h"

bool mix_next_line(MixReader *reader, Span *line)
{
    return !span_starts_with(reader->lines.rest, SPAN("###")) && lines_next(&reader->lines, line);
}

bool mix_expand(MixReader *reader, Span *text)
{
    size_t lines = 0;
    reader->expanded.length = 0;
    bool ok = variables_expand(&reader->variables, *text, &reader->expanded, reader->error);
    *text = (Span){buffer_text(&reader->expanded), reader->expanded.length};
    return ok && (!reader->catalog ||
                  template_check(*text, &reader->catalog->scope, &lines, reader->error));
}

/* The words after ### name the request, unless a @name does. */
static void read_title(MixReader *reader, MixBlock *block)
{
    Span line;
    if (!span_starts_with(reader->lines.rest, SPAN("###")) || !lines_next(&reader->lines, &line))
        return;
    while (span_starts_with(line, SPAN("#")))
        span_take(&line, 1);
    for (line = span_trim(line); line.length && line.data[line.length - 1] == '#';)
        line.length--;
    buffer_append(&block->name, span_trim(line));
}

/* Adds a part of the URL, without the "HTTP/1.1" that may follow it. */
static bool add_to_target(MixReader *reader, MixBlock *block, Span text)
{
    const char *version = text.length ? memmem(text.data, text.length, " HTTP/", 6) : NULL;
    buffer_append(&block->target, span_trim(span_take(&text, version ? (size_t)(version - text.data)
                                                                     : text.length)));
    if (!version || !reader->catalog || span_equal(text, SPAN(" HTTP/1.1")))
        return true;
    if (span_starts_with(text, SPAN(" HTTP/2")))
        return reader->catalog->spec->http2 || error_set(reader->error, "HTTP/2 needs --http2");
    return error_set(reader->error, "only HTTP/1.1 and HTTP/2 can be sent; --raw sends any bytes");
}

/* JetBrains' client takes localhost:8080/items, without a scheme. */
static bool begins_with_host(Span target)
{
    Span rest = target, host = input_take_until(&rest, "/? ");
    return !url_is_absolute(target) &&
           (span_equal(host, SPAN("localhost")) || input_holds(host, ':') ||
            (input_holds(host, '.') && span_starts_with(rest, SPAN("/"))));
}

static bool read_request_line(MixReader *reader, MixBlock *block, Span line)
{
    static const char *const OTHER_KINDS[] = {"GRAPHQL", "WEBSOCKET", "GRPC", "CURL",
                                              "RUN",     "IMPORT",    "<"};
    block->request_line = reader->lines.number;
    if (!mix_expand(reader, &line))
        return false;
    Span rest = line, word = input_take_until(&rest, " \t");
    bool has_method = rest.length && !input_holds(word, '/');
    Span method = has_method ? span_take(&line, word.length) : SPAN("GET");
    for (size_t i = 0; i < COUNT_OF(OTHER_KINDS); i++)
        if (span_equal_nocase(method, span_of(OTHER_KINDS[i])))
            return error_set(reader->error, "'%.*s' is not supported: only plain HTTP requests are",
                             SPAN_ARGS(method));
    for (size_t i = 0; i < method.length; i++)
        buffer_printf(&block->method, "%c", toupper((unsigned char)method.data[i]));
    line = span_trim(line);
    if (begins_with_host(line)) {
        bool tls = reader->catalog && reader->catalog->spec->url->tls;
        buffer_append(&block->target, tls ? SPAN("https://") : SPAN("http://"));
    }
    return add_to_target(reader, block, line);
}

/* Reads up to the request line, and the lines that continue its URL. */
static bool read_start(MixReader *reader, MixBlock *block)
{
    read_title(reader, block);
    Span line;
    while (!block->request_line && mix_next_line(reader, &line)) {
        line = span_trim(line);
        if (line.length && !variables_define(&reader->variables, line) &&
            !(mix_is_comment(line) ? mix_read_comment(reader, block, line)
                                   : read_request_line(reader, block, line)))
            return false;
    }
    for (Lines ahead = reader->lines; lines_next(&ahead, &line); reader->lines = ahead) {
        bool indented = line.length && isblank((unsigned char)*line.data);
        line = span_trim(line);
        if (!line.length || mix_is_comment(line) ||
            !input_is_one_of(*line.data, indented ? "?&/" : "?&"))
            break;
        reader->lines = ahead;
        if (!mix_expand(reader, &line) || !add_to_target(reader, block, line))
            return false;
    }
    return true;
}

/* The editors encode "Basic user:password" and "Basic user password" themselves. */
static bool add_authorization(Buffer *fields, Field field, Error *error)
{
    Span rest = field.value, scheme = span_cut(&rest, ' ');
    rest = span_trim(rest);
    bool has_colon = input_holds(rest, ':'), has_space = input_holds(rest, ' ');
    if (has_space && !input_holds(rest, '=') &&
        (span_equal_nocase(scheme, SPAN("Digest")) || span_equal_nocase(scheme, SPAN("AWS"))))
        return error_set(error, "%.*s authentication is not supported", SPAN_ARGS(scheme));
    if (!span_equal_nocase(scheme, SPAN("Basic")) || !(has_colon || has_space) ||
        template_is_one_placeholder(rest)) {
        fields_add(fields, field.name, field.value);
        return true;
    }
    if (template_has_placeholder(rest))
        return error_set(error,
                         "Basic credentials that vary must be one column of --data, in base64");
    Buffer pair = {0};
    Span user = span_cut(&rest, has_space && !has_colon ? ' ' : ':');
    buffer_printf(&pair, "%.*s:%.*s", SPAN_ARGS(user), SPAN_ARGS(span_trim(rest)));
    fields_add_basic(fields, buffer_span(&pair));
    buffer_free(&pair);
    return true;
}

static bool read_field(MixReader *reader, Buffer *fields, Span line)
{
    Field field;
    if (url_is_absolute(line) || span_starts_with(line, SPAN("GET ")) ||
        span_starts_with(line, SPAN("POST ")))
        return error_set(reader->error, "a line of ### must come between two requests");
    if (!mix_expand(reader, &line) || !fields_parse(line, &field, reader->error))
        return false;
    if (fields->length > CATALOG_MAX_HEAD_BYTES)
        return error_set(reader->error, "the headers are larger than the limit of 1 MiB");
    if (field_is(field, "X-Request-Type"))
        return error_set(reader->error, "X-Request-Type is not supported: write the body as JSON");
    if (field_is(field, "Authorization"))
        return add_authorization(fields, field, reader->error);
    if (!field_is(field, "Content-Length")) /* as in the editors, it follows the body */
        fields_add(fields, field.name, field.value);
    return true;
}

static bool read_fields(MixReader *reader, MixBlock *block)
{
    for (Span line; mix_next_line(reader, &line) && (line = span_trim(line)).length;)
        if (!(mix_is_comment(line) ? mix_read_comment(reader, block, line)
                                   : read_field(reader, &block->draft.fields, line)))
            return false;
    return true;
}

/* Without a ### between them, the next request would be sent as this one's body. */
static bool check_separation(const MixBlock *block, Error *error)
{
    Span rest = buffer_span(&block->draft.body);
    bool has_type = fields_find(buffer_span(&block->draft.fields), "Content-Type").data != NULL;
    while (rest.length) {
        Span line = span_cut(&rest, '\n'), word = span_cut(&line, ' ');
        bool is_method = span_equal(word, SPAN("GET")) || span_equal(word, SPAN("POST")) ||
                         span_equal(word, SPAN("PUT")) || span_equal(word, SPAN("DELETE"));
        if (!has_type && is_method && (span_starts_with(line, SPAN("/")) || url_is_absolute(line)))
            return error_set(error,
                             "another request follows this one with no line of ### between them");
    }
    return true;
}

static bool add_block(MixReader *reader, MixBlock *block)
{
    Catalog *catalog = reader->catalog;
    Buffer target = {0};
    Pattern *pattern = NULL;
    bool ok = check_separation(block, reader->error) &&
              url_append_target(&target, buffer_span(&block->target), catalog->spec->url,
                                reader->error) &&
              (pattern = catalog_add_pattern(catalog, reader->error)) != NULL;
    if (ok) {
        pattern->expectation = block->expectation;
        block->expectation = (Expectation){0};
        block->draft.method = buffer_span(&block->method);
        block->draft.target = buffer_span(&target);
        if (!block->name.length) {
            buffer_printf(&block->name, "%.*s ", SPAN_ARGS(block->draft.method));
            credentials_mask_text(&block->name, block->draft.target);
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

/* A request names its server in its URL or, as the editors also allow, in a Host header. */
static bool find_url(MixReader *reader, const MixBlock *block, Buffer *url)
{
    if (url_is_absolute(buffer_span(&block->target)))
        buffer_append(url, buffer_span(&block->target));
    bool in_head = true;
    for (Span line; !url->length && mix_next_line(reader, &line);) {
        line = span_trim(line);
        in_head &= line.length > 0;
        variables_define(&reader->variables, line);
        Span host = in_head ? fields_find(line, "Host") : (Span){0};
        if (!host.length)
            continue;
        if (!mix_expand(reader, &host))
            return false;
        buffer_printf(url, "http://%.*s/", SPAN_ARGS(host));
    }
    return true;
}

static bool read_block(MixReader *reader, MixBlock *block, Buffer *first_url)
{
    if (!read_start(reader, block))
        return false;
    if (first_url)
        return find_url(reader, block, first_url);
    return !block->request_line || (read_fields(reader, block) && mix_read_body(reader, block) &&
                                    (!block->weight || add_block(reader, block)));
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

/* Reads into a catalog or, without one, as far as the first URL. */
static bool read_blocks(const char *path, Catalog *catalog, Buffer *first_url, Error *error)
{
    MixReader reader = {.catalog = catalog, .error = error};
    bool ok = lines_open(&reader.lines, path, error);
    variables_open(&reader.variables, reader.lines);
    while (ok && reader.lines.rest.length && !(first_url && first_url->length)) {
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
