#include "request/saved_secrets.h"

#include <stdlib.h>

#include "request/catalog.h"
#include "request/key_shape.h"
#include "request/url.h"
#include "result/settings.h"

/* Replaces the text by its first `kept_bytes`, and the rest as a URL may be shown. */
static void hide_from(char **text, size_t kept_bytes)
{
    Buffer shown = {0};
    Span rest = span_of(*text);
    buffer_append(&shown, span_take(&rest, kept_bytes));
    shown_url(&shown, rest, (Masking){0});
    free(*text);
    buffer_text(&shown);
    *text = shown.data;
}

/* A name is a request target, with or without its method, or else a title. */
static void hide_in_name(char **name)
{
    size_t path_at = strcspn(*name, "/");
    if ((*name)[path_at])
        hide_from(name, path_at);
    Buffer masked = {0};
    key_shape_mask(&masked, span_of(*name));
    free(*name);
    buffer_text(&masked);
    *name = masked.data;
}

/* As in a run, entries whose names differ only in what is hidden share a row. */
static void hide_in_entries(Result *result)
{
    unsigned kept = 0;
    for (unsigned i = 0; i < result->entry_count; i++) {
        Entry *entry = &result->entries[i], *same = result->entries;
        hide_in_name(&entry->name);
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

static void hide_in_run(Result *result)
{
    if (!result || !settings_predate_hiding(result->config))
        return;
    if (result->url)
        hide_from(&result->url, url_origin(span_of(result->url)).length);
    hide_in_entries(result);
    /* The fingerprint was a digest of the hidden values too, and would confirm a guess at them. */
    if (catalog_hide_in_description(result->config)) {
        free(result->fingerprint);
        result->fingerprint = settings_fingerprint(result->config);
    }
}

void saved_secrets_hide(Saved *saved)
{
    hide_in_run(saved->top.result);
    for (unsigned i = 0; i < saved->run_count; i++)
        hide_in_run(saved->runs[i].result);
}
