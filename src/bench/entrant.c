#include "bench/entrant.h"

#include <math.h>
#include <stdlib.h>

#include "base/memory.h"
#include "base/text.h"
#include "bench/arena.h"
#include "report/json.h"

Entrant *entrants_add(Entrants *entrants, const char *name, const char *path)
{
    if (entrants->count == entrants->capacity) {
        entrants->capacity = 2 * entrants->capacity + 8;
        entrants->items = memory_resize(entrants->items, entrants->capacity, sizeof(Entrant));
    }
    Entrant *entrant = &entrants->items[entrants->count++];
    *entrant = (Entrant){.name = text_printable(span_of(name)),
                         .file = text_printable(span_of(path)),
                         .connections = NAN};
    return entrant;
}

json_t *weights_to_json(const Weights *weights)
{
    json_t *object = json_object();
    for (Term term = 0; term < TERM_COUNT; term++)
        json_object_set_new(object, TERM_KEYS[term], json_of_figure(weights->of[term]));
    return object;
}

static bool read_weights(Entrant *entrant, const json_t *weights, Error *error)
{
    if (!weights)
        return true;
    entrant->has_weights = true;
    for (Term term = 0; term < TERM_COUNT; term++)
        entrant->weights.of[term] = json_number_value(json_object_get(weights, TERM_KEYS[term]));
    return weights_are_whole(&entrant->weights) ||
           error_set(error, "%s: the weights do not add up to 1", entrant->file);
}

static char *join_overrides(const json_t *overrides)
{
    Buffer joined = {0};
    for (size_t i = 0; i < json_array_size(overrides); i++) {
        const char *name = json_string_value(json_array_get(overrides, i));
        buffer_printf(&joined, "%s", i ? ", " : "");
        text_append_printable(&joined, span_of(name ? name : "?"));
        buffer_text(&joined);
    }
    return joined.data;
}

static char *describe_host(const GeneratorFacts *facts)
{
    return memory_printf("%s (%u x %s, %s)", facts->host ? facts->host : "unnamed",
                         facts->cpu_count, facts->cpu_model ? facts->cpu_model : "unknown CPU",
                         facts->kernel ? facts->kernel : "unknown kernel");
}

static char *take(char **owned)
{
    char *text = *owned;
    *owned = NULL;
    return text;
}

static bool add_saved(Entrants *entrants, const char *path, const json_t *root, Saved *saved,
                      Error *error)
{
    if (saved->kind == SAVED_FIND)
        return error_set(error, "%s is a search, not a run at a fixed rate", path);
    Result *result = saved->top.result;
    if (result->shape.closed)
        return error_set(error, "%s is a closed-loop run, and a score needs a fixed rate", path);
    if (result->shard_count > 1)
        return error_set(error, "%s is one shard of a run: merge the shards first", path);

    char *stem = profile_name_of_file(path);
    Entrant *entrant = entrants_add(entrants, saved->name ? saved->name : stem, path);
    free(stem);
    entrant->profile = take(&saved->profile);
    entrant->figures = figures_of_result(result);
    entrant->connections = result->shape.connections;
    entrant->version = take(&result->version);
    entrant->fingerprint = take(&result->fingerprint);
    entrant->host = describe_host(&result->generator);
    entrant->config = json_incref(result->config);
    entrant->overrides = join_overrides(json_object_get(root, "overrides"));
    return read_weights(entrant, json_object_get(root, "weights"), error);
}

bool entrants_add_file(Entrants *entrants, const char *path, json_t *root, Error *error)
{
    if (json_object_get(root, "framework"))
        return arena_add_rows(entrants, path, root, error);
    Saved saved = {0};
    bool added = saved_from_json(path, root, SAVED_SUMMARY, &saved, error) &&
                 add_saved(entrants, path, root, &saved, error);
    saved_free(&saved);
    return added;
}

void entrant_free(Entrant *entrant)
{
    char *owned[] = {entrant->name,      entrant->file,        entrant->profile,
                     entrant->version,   entrant->fingerprint, entrant->host,
                     entrant->overrides, entrant->fault,       entrant->label};
    for (size_t i = 0; i < COUNT_OF(owned); i++)
        free(owned[i]);
    json_decref(entrant->config);
}

void entrants_free(Entrants *entrants)
{
    for (size_t i = 0; i < entrants->count; i++)
        entrant_free(&entrants->items[i]);
    free(entrants->items);
    *entrants = (Entrants){0};
}
