/* Where a request of a .http file goes, and its entry into the catalog. */
#include "request/fields.h"
#include "request/formats/mix_reader.h"

#define SERVER_VARIES "a request's host and port cannot vary: each must be known before the run"

static bool check_encoding(const MixBlock *block, Span sent_target, Error *error)
{
    Span typed = buffer_span(&block->target), path = sent_target;
    span_take(&path, 1); /* the first slash may have been left out */
    return !block->forbids_encoding || span_contains(typed, path) ||
           error_set(error, "this URL must be encoded, which @no-auto-encoding forbids; --raw "
                            "sends any bytes");
}

/* The offset of the first placeholder in a URL's server, or in place of one; or else SIZE_MAX. */
static size_t find_varying_server(Span typed)
{
    Span server = url_origin(typed);
    if (!url_is_absolute(typed) && !gaps_mark_length(typed))
        return SIZE_MAX;
    return template_has_placeholder(server) ? input_take_until(&server, "{").length : SIZE_MAX;
}

/*
 * A captured link may be the whole URL, as in "GET {{next}}", or follow a server, as in
 * "GET {{base}}{{next}}". It is sent to that server, or else to the one that gave it.
 */
static bool append_link(Catalog *catalog, Span server, Span link, Draft *draft, Buffer *target,
                        Error *error)
{
    const Gap *gap = gaps_find(&catalog->scope.gaps, link);
    if (!gap || gap->is_dynamic || url_origin(link).length != gaps_mark_length(link) ||
        (server.length && input_is_one_of(server.data[server.length - 1], "./:-@")))
        return error_set(error, SERVER_VARIES);
    draft->origin = gap->origin;
    bool ok =
        !server.length || catalog_place_target(catalog, server, target, &draft->origin, error);
    target->length = 0;
    url_encode_target(target, span_cut(&link, '#'));
    return ok;
}

static bool append_target(Catalog *catalog, MixBlock *block, Buffer *target, Error *error)
{
    Span typed = buffer_span(&block->target);
    size_t varying_at = find_varying_server(typed);
    if (varying_at == SIZE_MAX)
        return catalog_place_target(catalog, typed, target, &block->draft.origin, error) &&
               check_encoding(block, buffer_span(target), error);
    Span server = span_take(&typed, varying_at);
    return append_link(catalog, server, typed, &block->draft, target, error);
}

/* Each step has a row, so one that is named only by its URL gets a number if that is taken. */
static void name_by_target(const MixReader *reader, MixBlock *block, Secrets variables)
{
    const Draft *draft = &block->draft;
    buffer_printf(&block->name, "%.*s %s", SPAN_ARGS(draft->method),
                  draft->origin ? reader->catalog->origins[draft->origin]->authority : "");
    shown_url(&block->name, draft->target, (Masking){.secrets = variables});
    size_t plain_bytes = block->name.length;
    for (unsigned number = 2;
         reader->is_journey && catalog_has_entry(reader->catalog, buffer_span(&block->name));
         number++) {
        block->name.length = plain_bytes;
        buffer_printf(&block->name, " (%u)", number);
    }
}

static bool compile_block(MixReader *reader, MixBlock *block, Pattern *pattern)
{
    pattern->path = reader->lines.path;
    pattern->line = block->request_line;
    pattern->step = block->step;
    pattern->variables = reader->variables.used;
    reader->variables.used = (Secrets){0};
    pattern->expectation = block->expectation;
    block->expectation = (Expectation){0};
    block->draft.method = buffer_span(&block->method);
    if ((block->is_graphql && !mix_wrap_graphql(block, reader->error)) ||
        !draft_compile(&block->draft, reader->catalog, pattern, reader->error))
        return false;
    captured_end_step(&reader->variables.captured, pattern, buffer_span(&block->name));
    if (!block->name.length)
        name_by_target(reader, block, pattern->variables);
    Item item = {.weight = reader->is_journey ? 0 : block->weight, .origin = block->draft.origin};
    return catalog_add_item(reader->catalog, item, buffer_span(&block->name), reader->error);
}

bool mix_add_block(MixReader *reader, MixBlock *block)
{
    Buffer target = {0};
    Pattern *pattern = NULL;
    bool ok = append_target(reader->catalog, block, &target, reader->error) &&
              (pattern = catalog_add_pattern(reader->catalog, reader->error)) != NULL;
    block->draft.target = buffer_span(&target);
    ok = ok && compile_block(reader, block, pattern);
    buffer_free(&target);
    return ok;
}

/* Like VS Code, this takes the ports 443 and 8443 for TLS. */
static void append_url_of_host(Buffer *url, Span host, bool tls)
{
    tls |= span_ends_with(host, SPAN(":443")) || span_ends_with(host, SPAN(":8443"));
    buffer_printf(url, "%s://%.*s/", tls ? "https" : "http", SPAN_ARGS(host));
}

/* An editor would send the request to that host, so its credentials must not go to the first. */
static bool check_same_server(Buffer *first_url, Span host, Error *error)
{
    Url first, named = {0};
    if (!url_parse(buffer_text(first_url), &first, error))
        return true; /* the caller reports that, when it parses this URL */
    Buffer url = {0};
    append_url_of_host(&url, host, first.tls);
    bool ok = url_parse(buffer_text(&url), &named, error) &&
              (url_is_same_origin(&named, &first) ||
               error_set(error, "the Host header names another origin than the first request's: "
                                "put the whole URL in the request line"));
    buffer_free(&url);
    url_free(&first);
    url_free(&named);
    return ok;
}

/* A request names its server in its URL or, as the editors also allow, in a Host header. */
bool mix_note_server(MixReader *reader, const MixBlock *block, Buffer *first_url)
{
    Span target = buffer_span(&block->target);
    bool is_in_url = url_is_absolute(target) || gaps_mark_length(target);
    Span server =
        is_in_url ? url_origin(target) : fields_find(buffer_span(&block->draft.fields), "Host");
    if (template_has_placeholder(server) && reader->request_count == 1)
        return error_set(reader->error, "%s",
                         *reader->variables.first_fault.text ? reader->variables.first_fault.text
                                                             : SERVER_VARIES);
    if (!server.length || template_has_placeholder(server))
        return true;
    if (first_url->length)
        return is_in_url || check_same_server(first_url, server, reader->error);
    if (is_in_url)
        buffer_append(first_url, server);
    else
        append_url_of_host(first_url, server, false);
    return true;
}
