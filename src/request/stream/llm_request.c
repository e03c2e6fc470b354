#include "request/stream/llm_request.h"

#include <stdlib.h>

#include "base/bounds.h"
#include "base/file.h"
#include "base/memory.h"
#include "request/fields.h"
#include "request/stream/prompts.h"

/*
 * A body is the members that all requests share, and then a prompt's own. Each prompt's part is
 * written out before the run. A made-up prompt has one such part, into which its words go.
 */
typedef struct LlmRequest {
    const SourceSpec *spec;
    json_t *shared;
    Buffer start; /* of every body: the shared members, without the closing brace */
    Buffer parts; /* end to end, each from a comma through the body's closing brace */
    size_t *part_ends;
    size_t part_count, longest_part_bytes;
    uint64_t word_count;      /* of a made-up prompt; 0 with a file */
    size_t after_words_bytes; /* of a made-up prompt's part */
} LlmRequest;

/* A server's address, or the base URL that its clients take, stands for its chat endpoint. */
static void choose_target(Buffer *target, Span typed, bool *is_chat)
{
    Span query = typed, path = span_cut(&query, '?');
    path.length -= span_ends_with(path, SPAN("/"));
    *is_chat = !span_ends_with(path, SPAN("/completions")) ||
               span_ends_with(path, SPAN("/chat/completions"));
    if (path.length && !span_ends_with(path, SPAN("/v1")))
        buffer_append(target, typed);
    else
        buffer_printf(target, "%.*s%s/chat/completions%s%.*s", SPAN_ARGS(path),
                      path.length ? "" : "/v1", query.length ? "?" : "", SPAN_ARGS(query));
}

static bool add_typed_members(json_t *shared, Span text, bool is_literal, Error *error)
{
    static const char *const OURS[] = {"model", "stream", "messages", "prompt"};
    if (!is_literal && template_has_placeholder(text))
        return error_set(error, "with --llm it cannot hold placeholders");
    json_error_t fault;
    json_t *typed = json_loadb(text.length ? text.data : "", text.length, 0, &fault);
    bool ok = json_is_object(typed) ||
              error_set(error,
                        "with --llm it must be a JSON object, whose members are added to "
                        "each request%s%s",
                        typed ? "" : ": ", typed ? "" : fault.text);
    for (size_t i = 0; ok && i < COUNT_OF(OURS); i++)
        ok = !json_object_get(typed, OURS[i]) || error_set(error, "--llm sets \"%s\"", OURS[i]);
    /* The tokens of several answers would share one stream, and each seem that much quicker. */
    json_t *answers = json_object_get(typed, "n");
    if (ok && answers && !json_is_null(answers) && json_number_value(answers) != 1)
        ok = error_set(error, "--llm times one answer for each request, so \"n\" must be 1");
    json_object_update_recursive(shared, typed);
    json_decref(typed);
    return ok;
}

static bool has_limit(const json_t *members)
{
    return json_object_get(members, PROMPT_LIMIT_KEYS[0]) ||
           json_object_get(members, PROMPT_LIMIT_KEYS[1]);
}

static void drop_nulls(json_t *members)
{
    const char *key;
    json_t *value;
    void *next;
    json_object_foreach_safe(members, next, key, value)
    {
        if (json_is_null(value))
            json_object_del(members, key);
    }
}

static bool read_shared(LlmRequest *llm, Error *error)
{
    const SourceSpec *spec = llm->spec;
    if (spec->websocket)
        return error_set(error, "--llm cannot be used with a WebSocket");
    if (!*spec->llm_model || !input_is_utf8(span_of(spec->llm_model)))
        return error_set(error, "--llm needs the name of a model");
    llm->shared = json_pack("{ss sb s{sb}}", "model", spec->llm_model, "stream", true,
                            "stream_options", "include_usage", true);
    Buffer typed = {0};
    bool ok = !spec->body ||
              (input_read_argument(spec->body, &typed, error) &&
               add_typed_members(llm->shared, file_without_bom(buffer_span(&typed)), spec->literal,
                                 error)) ||
              error_set(error, "--body: %s", error->text);
    buffer_free(&typed);
    if (ok && spec->max_tokens && has_limit(llm->shared))
        return error_set(error, "--max-tokens and --body both limit the answer's tokens");
    /* Nothing in made-up words tells a model when to stop. */
    if (!has_limit(llm->shared) && (spec->max_tokens || !spec->prompts_file))
        json_object_set_new(
            llm->shared, "max_tokens",
            json_integer(spec->max_tokens ? (json_int_t)spec->max_tokens : LLM_DEFAULT_MAX_TOKENS));
    drop_nulls(llm->shared);
    return ok;
}

static void append_object(Buffer *out, const json_t *object)
{
    char *text = memory_checked(json_dumps(object, JSON_COMPACT | JSON_REAL_PRECISION(15)));
    buffer_append(out, span_of(text));
    free(text);
}

/* What the command line says goes before what a prompt's line does. */
static void add_part(void *self, json_t *members)
{
    LlmRequest *llm = self;
    for (size_t i = 0; has_limit(llm->shared) && i < COUNT_OF(PROMPT_LIMIT_KEYS); i++)
        json_object_del(members, PROMPT_LIMIT_KEYS[i]);
    if (json_object_get(llm->shared, "tools"))
        json_object_del(members, "tools");
    size_t start = llm->parts.length;
    append_object(&llm->parts, members);
    llm->parts.data[start] = ',';
    llm->part_ends = input_grow(llm->part_ends, llm->part_count, sizeof *llm->part_ends);
    llm->part_ends[llm->part_count++] = llm->parts.length;
    llm->longest_part_bytes = max_u64(llm->longest_part_bytes, llm->parts.length - start);
}

static bool read_prompts(LlmRequest *llm, bool is_chat, Error *error)
{
    const SourceSpec *spec = llm->spec;
    if (spec->prompts_file)
        return prompts_read(spec->prompts_file, is_chat, add_part, llm, error);
    json_t *members = json_object();
    prompts_put_text(members, SPAN(""), is_chat);
    add_part(llm, members);
    json_decref(members);
    llm->word_count = spec->prompt_tokens ? spec->prompt_tokens : LLM_DEFAULT_PROMPT_TOKENS;
    llm->after_words_bytes = strlen(strrchr(buffer_text(&llm->parts), '"'));
    return true;
}

static char *put_body(const void *self, uint64_t number, char *out)
{
    const LlmRequest *llm = self;
    size_t index = number % llm->part_count, start = index ? llm->part_ends[index - 1] : 0;
    size_t words_at = llm->part_ends[index] - llm->after_words_bytes;
    out = mempcpy(out, llm->start.data, llm->start.length);
    out = mempcpy(out, llm->parts.data + start, words_at - start);
    if (llm->word_count)
        out = prompts_make_up(out, llm->word_count, llm->spec->seed, number);
    return mempcpy(out, llm->parts.data + words_at, llm->after_words_bytes);
}

static bool add_pattern(Catalog *catalog, Span target, Error *error)
{
    LlmRequest *llm = catalog->llm;
    Pattern *pattern = catalog_add_pattern(catalog, error);
    if (!pattern)
        return false;
    Draft draft = {.method = SPAN("POST"), .target = target, .has_body = true};
    if (!fields_find(buffer_span(&catalog->fields), "Content-Type").data)
        fields_add(&draft.fields, SPAN("Content-Type"), SPAN("application/json"));
    append_object(&llm->start, llm->shared);
    llm->start.length--;
    template_add_made_piece(&pattern->body, put_body, llm,
                            llm->start.length + llm->longest_part_bytes +
                                llm->word_count * PROMPT_WORD_MAX_BYTES);
    buffer_text(&draft.body); /* the piece is the whole body, but a template must have some text */
    bool ok = draft_compile(&draft, catalog, pattern, error);
    buffer_free(&draft.fields);
    /*
     * Asking a model changes nothing, so a request that crosses a close may go again. That matters,
     * since llama.cpp closes a connection after a stream without saying that it will.
     */
    pattern->request.idempotent = true;
    return ok && catalog_add_item(catalog, (Item){.weight = 1}, (Span){0}, error);
}

bool llm_request_read(Catalog *catalog, Error *error)
{
    LlmRequest *llm = catalog->llm = memory_new(1, sizeof *llm);
    llm->spec = catalog->spec;
    Buffer target = {0};
    bool is_chat;
    choose_target(&target, span_of(llm->spec->url->target), &is_chat);
    bool ok = read_shared(llm, error) && read_prompts(llm, is_chat, error) &&
              add_pattern(catalog, buffer_span(&target), error);
    buffer_free(&target);
    return ok;
}

void llm_request_free(LlmRequest *llm)
{
    if (!llm)
        return;
    json_decref(llm->shared);
    buffer_free(&llm->start);
    buffer_free(&llm->parts);
    free(llm->part_ends);
    free(llm);
}

json_t *llm_request_describe(const LlmRequest *llm)
{
    json_t *about = json_object();
    json_object_set(about, "model", json_object_get(llm->shared, "model"));
    if (json_is_integer(json_object_get(llm->shared, "max_tokens")))
        json_object_set(about, "max_tokens", json_object_get(llm->shared, "max_tokens"));
    json_object_set_new(about, "body_digest", catalog_digest_of_body(buffer_span(&llm->start)));
    json_object_set_new(
        about, llm->word_count ? "prompt_tokens" : "prompts",
        json_integer((json_int_t)(llm->word_count ? llm->word_count : llm->part_count)));
    if (!llm->word_count)
        json_object_set_new(about, "prompts_digest",
                            catalog_digest_of_body(buffer_span(&llm->parts)));
    return about;
}
