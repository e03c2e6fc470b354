/*
 * What a result says of its requests. The same load must read the same whatever the server's
 * address, the files' names and the credentials, since comparisons go by it.
 */
#include <ctype.h>
#include <openssl/evp.h>
#include <stdlib.h>

#include "base/memory.h"
#include "base/text.h"
#include "proto/grpc.h"
#include "request/catalog.h"
#include "request/credentials.h"
#include "request/fields.h"
#include "request/input.h"
#include "request/stream/llm_request.h"
#include "request/websocket_texts.h"

enum {
    MASKED_BODY_MAX_BYTES = 1024 * 1024,
    DIGEST_BYTES = 16,
    /*
     * A hidden value may be a tenant's name or a weak password. One byte tells two loads apart 255
     * times in 256, and confirms no guess at the password, since one guess in 256 fits it.
     */
    WITHHELD_DIGEST_BYTES = 1,
};

static EVP_MD_CTX *digest_begin(void)
{
    EVP_MD_CTX *digest = memory_checked(EVP_MD_CTX_new());
    EVP_DigestInit_ex(digest, EVP_sha256(), NULL);
    return digest;
}

static void digest_number(EVP_MD_CTX *digest, uint64_t number)
{
    EVP_DigestUpdate(digest, &number, sizeof number);
}

static void digest_span(EVP_MD_CTX *digest, Span bytes)
{
    digest_number(digest, bytes.length);
    EVP_DigestUpdate(digest, bytes.data, bytes.length);
}

static void digest_body(EVP_MD_CTX *digest, Span body, Masking masking)
{
    Buffer masked = {0};
    if (body.length <= MASKED_BODY_MAX_BYTES) {
        shown_for_digest(&masked, body, masking);
        body = buffer_span(&masked);
    }
    digest_span(digest, body);
    buffer_free(&masked);
}

static json_t *digest_end(EVP_MD_CTX *digest, size_t kept_bytes)
{
    unsigned char sum[EVP_MAX_MD_SIZE] = {0};
    EVP_DigestFinal_ex(digest, sum, NULL);
    EVP_MD_CTX_free(digest);
    Buffer hex = {0};
    for (size_t i = 0; i < kept_bytes; i++)
        buffer_printf(&hex, "%02x", sum[i]);
    json_t *text = json_string(buffer_text(&hex));
    buffer_free(&hex);
    return text;
}

json_t *catalog_digest_of_body(Span body)
{
    EVP_MD_CTX *digest = digest_begin();
    digest_body(digest, body, (Masking){0});
    return digest_end(digest, DIGEST_BYTES);
}

static json_t *printable(Span bytes)
{
    char *text = text_printable(bytes);
    json_t *string = json_string(text);
    free(text);
    return string;
}

/* Whether a line of the head only repeats what the URL or the body says. */
static bool is_implied(const Catalog *catalog, const Pattern *pattern, Span line)
{
    const char *authority = catalog->origins[pattern->request.origin]->authority;
    Field field;
    return !fields_next(&line, &field) || field_is(field, "Content-Length") ||
           (field_is(field, "Host") &&
            (catalog->spec->raw_files || span_equal(field.value, span_of(authority))));
}

static json_t *shown_lines(Span head, Masking masking)
{
    Buffer shown = {0};
    shown_request_head(&shown, head, masking);
    json_t *lines = json_array();
    for (Span rest = buffer_span(&shown); rest.length;)
        json_array_append_new(lines, printable(span_trim(span_cut(&rest, '\n'))));
    buffer_free(&shown);
    return lines;
}

static json_t *head_lines(const Catalog *catalog, const Pattern *pattern, Buffer *withheld)
{
    Buffer head = {0};
    for (Span rest = buffer_span(&pattern->head.text); rest.length;) {
        Span line = span_cut(&rest, '\n');
        if (is_implied(catalog, pattern, line))
            continue;
        buffer_append(&head, line);
        buffer_append(&head, SPAN("\n"));
    }
    json_t *lines = shown_lines(buffer_span(&head), (Masking){pattern->variables, withheld});
    buffer_free(&head);
    return lines;
}

static void digest_json(EVP_MD_CTX *digest, json_t *value)
{
    char *text = memory_checked(json_dumps(value, JSON_COMPACT | JSON_SORT_KEYS));
    digest_span(digest, span_of(text));
    free(text);
    json_decref(value);
}

static json_t *status_list(const Expectation *expectation)
{
    Buffer list = {0};
    for (unsigned low = 100, high; low < STATUS_LIMIT; low = high + 1) {
        high = low;
        if (!expect_allows_status(expectation, low))
            continue;
        while (expect_allows_status(expectation, high + 1))
            high++;
        buffer_printf(&list, "%s%u", list.length ? "," : "", low);
        if (high > low)
            buffer_printf(&list, "-%u", high);
    }
    for (unsigned code = 0; code < GRPC_STATUS_COUNT; code++)
        if (expectation->grpc_codes >> code & 1)
            buffer_printf(&list, ",%s", grpc_status_name(code));
    json_t *text = json_string(buffer_text(&list));
    buffer_free(&list);
    return text;
}

/*
 * A check such as `$.password == "..."` counts up to its value, so that a digest confirms no guess.
 */
static json_t *digest_of_lookups(const Lookups *lookups, Masking masking)
{
    Buffer lines = {0};
    lookups_describe(lookups, &lines);
    EVP_MD_CTX *digest = digest_begin();
    for (Span rest = buffer_span(&lines); rest.length;) {
        Span line = span_cut(&rest, '\n'), value = line, name = input_take_until(&value, "=:");
        digest_body(digest, credentials_go_by(name) ? name : line, masking);
    }
    buffer_free(&lines);
    return digest_end(digest, DIGEST_BYTES);
}

static json_t *describe_expectation(const Expectation *expectation, Masking masking)
{
    json_t *about = json_object();
    json_object_set_new(about, "status", status_list(expectation));
    json_object_set_new(about, "echo", json_boolean(expectation->echo));
    if (expectation->has_body)
        json_object_set_new(about, "body_digest",
                            catalog_digest_of_body(buffer_span(&expectation->body)));
    if (expectation->needle.length)
        json_object_set_new(about, "contains_digest",
                            catalog_digest_of_body(buffer_span(&expectation->needle)));
    if (expectation->lookups.count)
        json_object_set_new(about, "lookups_digest",
                            digest_of_lookups(&expectation->lookups, masking));
    return about;
}

/* Adds nothing for a request to the run's URL that is sent once and follows no redirect. */
static void digest_step(EVP_MD_CTX *digest, const Pattern *pattern)
{
    const Step *step = &pattern->step;
    if (pattern->request.origin || step->repeat || step->follows)
        digest_json(digest,
                    json_pack("[iIIifbbb]", pattern->request.origin, (json_int_t)step->think_min_ns,
                              (json_int_t)step->think_max_ns, (int)step->repeat, step->chance,
                              step->once, step->follows, step->keeps_cookies));
}

static json_t *digest_of_items(const Catalog *catalog, Buffer *withheld)
{
    EVP_MD_CTX *digest = digest_begin();
    for (size_t i = 0; i < catalog->pattern_count; i++) {
        const Pattern *pattern = &catalog->patterns[i];
        digest_json(digest, head_lines(catalog, pattern, withheld));
        digest_json(digest, describe_expectation(&pattern->expectation,
                                                 (Masking){pattern->variables, withheld}));
        digest_step(digest, pattern);
        digest_body(digest, buffer_span(&pattern->body.text),
                    (Masking){pattern->variables, withheld});
    }
    Buffer target = {0};
    double total_weight = 0;
    for (size_t i = 0; i < catalog->item_count; i++)
        total_weight += catalog->items[i].weight;
    for (size_t i = 0; i < catalog->item_count; i++) {
        const Item *item = &catalog->items[i];
        digest_number(digest, (uint64_t)(item->weight / total_weight * 1e15));
        if (!item->target_bytes)
            continue;
        if (item->origin)
            digest_number(digest, item->origin);
        target.length = 0;
        shown_url(&target, (Span){catalog->targets.data + item->target_at, item->target_bytes},
                  (Masking){.withheld = withheld});
        digest_span(digest, buffer_span(&target));
    }
    buffer_free(&target);
    return digest_end(digest, DIGEST_BYTES);
}

static void add_column(json_t *by_name, const Column *column)
{
    const Cells *cells = &column->escaped[ESCAPE_NONE];
    EVP_MD_CTX *digest = digest_begin();
    for (size_t row = 0; row < cells->count; row++)
        digest_span(digest, cells_at(cells, row));
    char *name = span_copy(span_of(column->name));
    for (char *letter = name; *letter; letter++)
        *letter = (char)tolower((unsigned char)*letter);
    json_object_set_new(by_name, name, digest_end(digest, DIGEST_BYTES));
    free(name);
}

static json_t *digest_of_data(const Data *data)
{
    json_t *by_name = json_object();
    for (size_t i = 0; i < data->column_count; i++)
        if (data->columns[i].shapes_load)
            add_column(by_name, &data->columns[i]);
    EVP_MD_CTX *digest = digest_begin();
    digest_json(digest, by_name);
    return digest_end(digest, DIGEST_BYTES);
}

/* A line such as `token = "..."` counts up to its "=", so that a digest confirms no guess. */
static Span without_secret(Span line)
{
    Span value = line, name = span_cut(&value, '=');
    value = span_trim(value);
    bool is_literal = value.length && input_is_one_of(*value.data, "\"'");
    return is_literal && credentials_go_by(name) ? name : line;
}

static json_t *digest_of_script(Span code)
{
    EVP_MD_CTX *digest = digest_begin();
    while (code.length) {
        Span line = span_trim(span_cut(&code, '\n'));
        if (line.length)
            digest_span(digest, without_secret(line));
    }
    return digest_end(digest, DIGEST_BYTES);
}

/* Frees the values. */
static void describe_withheld(json_t *about, Buffer *values)
{
    if (values->length) {
        EVP_MD_CTX *digest = digest_begin();
        digest_span(digest, buffer_span(values));
        json_object_set_new(about, "hidden_digest", digest_end(digest, WITHHELD_DIGEST_BYTES));
    }
    buffer_free(values);
}

static void describe_single(const Catalog *catalog, json_t *about, Buffer *withheld)
{
    const Pattern *pattern = &catalog->patterns[0];
    Span body = buffer_span(&pattern->body.text);
    json_object_set_new(about, "head", head_lines(catalog, pattern, withheld));
    if (!body.length)
        return;
    /* The length of a body that holds a password would tell the password's. */
    if (body.length > MASKED_BODY_MAX_BYTES || !credentials_in_body(body))
        json_object_set_new(about, "body_bytes", json_integer((json_int_t)body.length));
    json_object_set_new(about, "body_digest", catalog_digest_of_body(body));
}

void catalog_describe(const Catalog *catalog, Span script, json_t *config)
{
    const SourceSpec *spec = catalog->spec;
    const char *files = spec->urls_file          ? "urls"
                        : spec->mix_file         ? "mix"
                        : catalog->journey_count ? "journey"
                        : spec->raw_files        ? "raw"
                                                 : NULL;
    json_t *about = json_pack("{ss}", "kind",
                              files               ? files
                              : spec->script_file ? "script"
                                                  : "single");
    Buffer withheld = {0};
    if (files) {
        json_object_set_new(about, "count", json_integer((json_int_t)catalog->item_count));
        json_object_set_new(about, "digest", digest_of_items(catalog, &withheld));
    } else {
        describe_single(catalog, about, &withheld);
    }
    if (spec->body_random_bytes)
        json_object_set_new(about, "body_random_bytes",
                            json_integer((json_int_t)spec->body_random_bytes));
    if (catalog->journey_count)
        json_object_set_new(about, "journeys", json_integer(catalog->journey_count));
    if (catalog->origin_count > 1)
        json_object_set_new(about, "origins", json_integer(catalog->origin_count));
    if (spec->follow && !catalog->journey_count)
        json_object_set_new(about, "follow", json_true());
    if (catalog->llm)
        json_object_set_new(about, "llm", llm_request_describe(catalog->llm));
    if (spec->literal)
        json_object_set_new(about, "literal", json_true());
    if (spec->websocket && spec->ws_binary)
        json_object_set_new(about, "binary", json_true());
    if (spec->ws_init)
        json_object_set_new(about, "init_digest",
                            catalog_digest_of_body(websocket_texts_init(catalog->websocket_texts)));
    if (spec->ws_match)
        json_object_set_new(
            about, "match_digest",
            catalog_digest_of_body(websocket_texts_match(catalog->websocket_texts)));
    if (spec->script_file)
        json_object_set_new(about, "script_digest", digest_of_script(script));
    if (spec->data_file) {
        json_object_set_new(about, "data_rows",
                            json_integer((json_int_t)catalog->scope.data.row_count));
        json_object_set_new(about, "data_digest", digest_of_data(&catalog->scope.data));
    }
    for (size_t i = 0; i < spec->script_arguments.count; i++)
        shown_withhold(span_of(spec->script_arguments.items[i]), (Masking){.withheld = &withheld});
    describe_withheld(about, &withheld);
    json_object_set_new(config, "request", about);
    json_object_set_new(config, "expect",
                        describe_expectation(&catalog->expectation, (Masking){0}));
}

bool catalog_hide_in_description(json_t *config)
{
    json_t *about = json_object_get(config, "request"), *saved = json_object_get(about, "head");
    /* A copy that `report` made is hidden already, and its digest must stay that of the values. */
    if (!json_array_size(saved) || json_object_get(about, "hidden_digest"))
        return false;
    Buffer head = {0}, withheld = {0};
    for (size_t i = 0; i < json_array_size(saved); i++) {
        const char *line = json_string_value(json_array_get(saved, i));
        buffer_printf(&head, "%s\n", line ? line : "");
    }
    json_t *lines = shown_lines(buffer_span(&head), (Masking){.withheld = &withheld});
    bool has_changed = !json_equal(lines, saved);
    json_object_set_new(about, "head", lines);
    describe_withheld(about, &withheld);
    buffer_free(&head);
    return has_changed;
}
