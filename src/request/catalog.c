#include "request/catalog.h"

#include <stdlib.h>

#include "base/memory.h"
#include "base/text.h"
#include "request/fields.h"
#include "request/input.h"
#include "request/key_shape.h"
#include "request/message.h"

static bool add_header(Catalog *catalog, Span line, Error *error)
{
    Field field;
    size_t lines = 0;
    if (!fields_parse(line, &field, error) ||
        !template_check(field.value, &catalog->scope, &lines, error))
        return false;
    fields_add(&catalog->fields, field.name, field.value);
    return catalog->fields.length <= CATALOG_MAX_HEAD_BYTES ||
           error_set(error, "the headers are larger than the limit of 1 MiB");
}

static bool add_header_file(Catalog *catalog, const char *path, Error *error)
{
    Lines lines;
    bool ok = lines_open(&lines, path, error);
    for (Span line; ok && lines_next_filled(&lines, &line);)
        ok = add_header(catalog, line, error) || input_blame(path, lines.number, error);
    lines_close(&lines);
    return ok;
}

static bool read_fields(Catalog *catalog, Error *error)
{
    const SourceSpec *spec = catalog->spec;
    Buffer *fields = &catalog->fields;
    for (size_t i = 0; i < spec->headers.count; i++) {
        const char *typed = spec->headers.items[i];
        if (!(typed[0] == '@' ? add_header_file(catalog, typed + 1, error)
                              : add_header(catalog, span_of(typed), error)))
            return error_set(error, "--header: %s", error->text);
    }
    if (spec->url->userinfo && !spec->literal &&
        template_has_placeholder(span_of(spec->url->userinfo)))
        return error_set(error, "a URL's user and password cannot hold placeholders: use "
                                "-H 'Authorization: Basic {CSV:column}' with a column in base64");
    if (spec->url->userinfo && !fields_find(buffer_span(fields), "Authorization").data)
        fields_add_basic(fields, span_of(spec->url->userinfo));
    if (spec->close_each && !spec->http2 && !spec->websocket &&
        !fields_find(buffer_span(fields), "Connection").data)
        fields_add(fields, SPAN("Connection"), SPAN("close"));
    return true;
}

static bool read_expectation(Expectation *expectation, const SourceSpec *spec, Error *error)
{
    expectation->echo = spec->expect_echo;
    expectation->has_body = spec->expect_body != NULL;
    if (spec->expect_echo && spec->expect_body)
        return error_set(error, "--expect-echo and --expect-body cannot be used together");
    if (!expect_statuses(expectation,
                         span_of(spec->expect_status ? spec->expect_status : "2xx,304"), error))
        return error_set(error, "--expect-status: %s", error->text);
    if (spec->expect_body && !input_read_argument(spec->expect_body, &expectation->body, error))
        return error_set(error, "--expect-body: %s", error->text);
    if (spec->expect_contains &&
        !expect_contains(expectation, span_of(spec->expect_contains), error))
        return error_set(error, "--expect-contains: %s", error->text);
    return true;
}

bool catalog_open(Catalog *catalog, const SourceSpec *spec, Error *error)
{
    *catalog = (Catalog){
        .spec = spec, .scope.literal = spec->literal, .origins = {spec->url}, .origin_count = 1};
    return (!spec->data_file || data_read(&catalog->scope.data, spec->data_file, error)) &&
           read_fields(catalog, error) && read_expectation(&catalog->expectation, spec, error);
}

void catalog_free(Catalog *catalog)
{
    for (size_t i = 0; i < catalog->pattern_count; i++) {
        template_free(&catalog->patterns[i].head);
        template_free(&catalog->patterns[i].body);
        expect_free(&catalog->patterns[i].expectation);
        secrets_free(&catalog->patterns[i].variables);
    }
    for (size_t i = 0; i < catalog->item_count; i++) {
        if (catalog->items[i].target)
            template_free(catalog->items[i].target);
        free(catalog->items[i].target);
    }
    for (unsigned i = 0; i < catalog->entry_count; i++)
        free(catalog->entry_names[i]);
    free(catalog->patterns);
    free(catalog->items);
    data_free(&catalog->scope.data);
    gaps_free(&catalog->scope.gaps);
    expect_free(&catalog->expectation);
    buffer_free(&catalog->fields);
    buffer_free(&catalog->targets);
    buffer_free(&catalog->random_pool);
}

Pattern *catalog_add_pattern(Catalog *catalog, Error *error)
{
    if (catalog->pattern_count == CATALOG_MAX_PATTERNS) {
        error_format(error, "more than the limit of %d requests", CATALOG_MAX_PATTERNS);
        return NULL;
    }
    catalog->patterns = input_grow(catalog->patterns, catalog->pattern_count, sizeof(Pattern));
    Pattern *pattern = &catalog->patterns[catalog->pattern_count];
    *pattern = (Pattern){.request.tag = (uint32_t)catalog->pattern_count++};
    return pattern;
}

void pattern_finish(Pattern *pattern)
{
    Request *request = &pattern->request;
    request->head = buffer_span(&pattern->head.text);
    request->body = buffer_span(&pattern->body.text);
    request->head_is_constant = !pattern->head.piece_count;
    message_read_method(request);
    Span rest = request->head;
    span_cut(&rest, '\n');
    for (Field field; fields_next(&rest, &field);)
        pattern->closing_varies |=
            field_is(field, "Connection") && template_has_placeholder(field.value);
}

Secrets catalog_secrets(const Catalog *catalog, const Request *request)
{
    const SourceSpec *spec = catalog->spec;
    Secrets secrets = {0};
    secrets_add_request(&secrets, request->head);
    if (spec->url->userinfo)
        secrets_add_words(&secrets, span_of(strchr(spec->url->userinfo, ':') + 1));
    for (size_t i = 0; i < spec->script_arguments.count; i++)
        secrets_add_words(&secrets, span_of(spec->script_arguments.items[i]));
    secrets_add_all(&secrets, catalog->patterns[request->tag].variables);
    return secrets;
}

static unsigned find_entry(const Catalog *catalog, const char *name)
{
    unsigned entry = 0;
    while (entry < catalog->entry_count && strcmp(catalog->entry_names[entry], name) != 0)
        entry++;
    return entry;
}

/* The last row is for all the names that find no room. */
static uint16_t entry_for(Catalog *catalog, Span typed)
{
    enum { LAST = SOURCE_MAX_ENTRIES - 1 };
    Buffer masked = {0}; /* a title may quote its request's URL */
    key_shape_mask(&masked, typed);
    char *name = text_printable(buffer_span(&masked));
    buffer_free(&masked);
    unsigned entry = find_entry(catalog, name);
    if (entry == catalog->entry_count && entry < LAST) {
        catalog->entry_names[catalog->entry_count++] = name;
        return (uint16_t)entry;
    }
    free(name);
    if (entry == catalog->entry_count && entry == LAST) {
        bool taken = find_entry(catalog, "other") < LAST;
        catalog->entry_names[catalog->entry_count++] =
            span_copy(taken ? SPAN("(other)") : SPAN("other"));
    }
    return (uint16_t)(entry < LAST ? entry : LAST);
}

bool catalog_add_item(Catalog *catalog, Item item, Span name, Error *error)
{
    item.pattern = (uint32_t)catalog->pattern_count - 1;
    item.entry = name.length ? entry_for(catalog, name) : 0;
    catalog->items = input_grow(catalog->items, catalog->item_count, sizeof item);
    catalog->items[catalog->item_count++] = item;
    return catalog->item_count <= CATALOG_MAX_ITEMS ||
           error_set(error, "more than the limit of %d requests", CATALOG_MAX_ITEMS);
}

static bool read_body(const Catalog *catalog, const char *argument, Buffer *body, Error *error)
{
    const char *path = input_argument_path(argument);
    size_t line = 1;
    if (!input_read_argument(argument, body, error))
        return false;
    return template_check(buffer_span(body), &catalog->scope, &line, error) ||
           (path && input_blame(path, line, error));
}

bool catalog_add_command_line(Catalog *catalog, Span target, Error *error)
{
    const SourceSpec *spec = catalog->spec;
    Draft draft = {.target = target, .has_body = spec->body || spec->body_random_bytes};
    draft.method = span_of(spec->method                         ? spec->method
                           : draft.has_body && !spec->websocket ? "POST"
                                                                : "GET");
    if (spec->websocket && !draft.has_body)
        buffer_append(&draft.body, SPAN("hello"));
    Pattern *pattern = catalog_add_pattern(catalog, error);
    bool ok = (!spec->body || read_body(catalog, spec->body, &draft.body, error) ||
               error_set(error, "%s: %s", spec->body_option ? spec->body_option : "--body",
                         error->text)) &&
              pattern && draft_compile(&draft, catalog, pattern, error);
    buffer_free(&draft.body);
    return ok;
}
