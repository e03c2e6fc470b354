#include "request/saved_secrets.h"

#include <stdlib.h>

#include "base/memory.h"
#include "request/catalog.h"
#include "request/key_shape.h"
#include "request/url.h"
#include "result/settings.h"

/* Appends the first `kept_bytes` of the text, and the rest as a URL may be shown. */
static void append_shown(Buffer *out, Span text, size_t kept_bytes)
{
    buffer_append(out, span_take(&text, kept_bytes));
    if (text.length)
        shown_url(out, text, (Masking){0});
}

static void set_text(json_t *string, Buffer *text)
{
    json_string_set(string, buffer_text(text));
    buffer_free(text);
}

static void hide_in_target(json_t *owner)
{
    json_t *url = json_object_get(json_object_get(owner, "target"), "url");
    if (!json_is_string(url))
        return;
    Buffer shown = {0};
    Span text = span_of(json_string_value(url));
    append_shown(&shown, text, url_origin(text).length);
    set_text(url, &shown);
}

static void replace_in(json_t *string, const char *old, const char *new)
{
    const char *text = json_string_value(string);
    if (!text || !strstr(text, old))
        return;
    Buffer changed = {0};
    for (const char *at; (at = strstr(text, old)); text = at + strlen(old))
        buffer_printf(&changed, "%.*s%s", (int)(at - text), text, new);
    buffer_printf(&changed, "%s", text);
    set_text(string, &changed);
}

/* Gates and the verdict quote the names of entries. */
static void rename_in_judgements(json_t *run, const char *old, const char *new)
{
    json_t *verdict = json_object_get(run, "verdict"), *item;
    size_t place;
    replace_in(json_object_get(verdict, "message"), old, new);
    json_array_foreach(json_object_get(verdict, "notes"), place, item) replace_in(item, old, new);
    json_array_foreach(json_object_get(json_object_get(run, "gates"), "checks"), place, item)
    {
        replace_in(json_object_get(item, "name"), old, new);
        replace_in(json_object_get(item, "detail"), old, new);
    }
}

/* A name is a request target, with or without its method, or else a title. */
static void hide_in_name(json_t *run, json_t *name)
{
    const char *old = json_string_value(name);
    Buffer shown = {0}, masked = {0};
    append_shown(&shown, span_of(old), strcspn(old, "/"));
    key_shape_mask(&masked, buffer_span(&shown));
    if (strcmp(old, buffer_text(&masked)) != 0)
        rename_in_judgements(run, old, masked.data);
    set_text(name, &masked);
    buffer_free(&shown);
}

static int longer_first(const void *a, const void *b)
{
    size_t first = json_string_length(*(json_t *const *)a),
           second = json_string_length(*(json_t *const *)b);
    return (first < second) - (first > second);
}

/* The longest go first, since "/a?key=1" in a sentence may be the start of "/a?key=123". */
static void hide_in_entries(json_t *run)
{
    json_t *entries = json_object_get(run, "entries");
    size_t count = json_array_size(entries);
    json_t **names = memory_new(count, sizeof(void *));
    for (size_t i = 0; i < count; i++)
        names[i] = json_object_get(json_array_get(entries, i), "name");
    qsort(names, count, sizeof(void *), longer_first);
    for (size_t i = 0; i < count; i++)
        hide_in_name(run, names[i]);
    free(names);
}

/* False if the run is a later one, which needs nothing. */
static bool hide_in_run(json_t *run)
{
    json_t *config = json_object_get(run, "config");
    if (!settings_predate_hiding(config))
        return false;
    hide_in_target(run);
    hide_in_entries(run);
    /* The fingerprint was a digest of the hidden values too, and would confirm a guess at them. */
    if (catalog_hide_in_description(config)) {
        char *fingerprint = settings_fingerprint(config);
        json_object_set_new(run, "fingerprint", json_of_text(fingerprint));
        free(fingerprint);
    }
    return true;
}

/* `root` has been read as `saved`, so its shape is known. False if there was nothing to hide. */
static bool hide_in_document(json_t *root, const Saved *saved)
{
    bool is_search = saved->kind == SAVED_FIND, is_old = !is_search && hide_in_run(root);
    json_t *runs = json_object_get(root, is_search ? "steps" : "runs");
    for (unsigned i = 0; i < saved->run_count; i++)
        is_old |= hide_in_run(json_array_get(runs, i));
    if (is_search && is_old)
        hide_in_target(root);
    return is_old;
}

/* As in a run, entries whose names differ only in what is hidden share a row. */
static void join_entries(Result *result)
{
    unsigned kept = 0;
    for (unsigned i = 0; i < result->entry_count; i++) {
        Entry *entry = &result->entries[i], *same = result->entries;
        while (same < result->entries + kept && strcmp(same->name, entry->name) != 0)
            same++;
        if (same == result->entries + kept) {
            result->entries[kept++] = *entry;
        } else {
            tally_add(&same->tally, &entry->tally);
            entry_free(entry);
        }
    }
    result->entry_count = kept;
}

static bool read_again(const char *path, json_t *root, Saved *saved, Error *error)
{
    saved_free(saved);
    if (!saved_from_json(path, root, saved, error))
        return false;
    if (saved->top.result)
        join_entries(saved->top.result);
    for (unsigned i = 0; i < saved->run_count; i++)
        join_entries(saved->runs[i].result);
    return true;
}

bool saved_secrets_load(const char *path, Saved *saved, json_t **document, Error *error)
{
    *saved = (Saved){0};
    json_t *root = saved_parse_file(path, SAVED_WHOLE, error);
    bool is_read = root && saved_from_json(path, root, saved, error) &&
                   (!hide_in_document(root, saved) || read_again(path, root, saved, error));
    if (is_read && document)
        *document = root;
    else
        json_decref(root);
    return is_read;
}
