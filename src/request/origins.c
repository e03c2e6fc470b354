/* The servers of a run: its own URL's, and each other that a request file names. */
#include <stdlib.h>

#include "base/memory.h"
#include "request/catalog.h"
#include "request/credentials.h"

/* Takes the URL, which names a server that is new. */
static bool add_origin(Catalog *catalog, Url *url, Error *error)
{
    if (url->websocket)
        return error_set(error, "a request file cannot open a WebSocket");
    if (catalog->origin_count == SOURCE_MAX_ORIGINS)
        return error_set(error, "the requests name more than the limit of %d servers",
                         SOURCE_MAX_ORIGINS);
    Url *kept = memory_new(1, sizeof *kept);
    *kept = *url;
    *url = (Url){0};
    catalog->origins[catalog->origin_count++] = kept;
    return true;
}

static bool find_origin(Catalog *catalog, Span server, uint8_t *origin, Error *error)
{
    Url url = {0};
    char *text = span_copy(server);
    bool ok = url_parse(text, &url, error);
    while (ok && *origin < catalog->origin_count &&
           !url_is_same_origin(&url, catalog->origins[*origin]))
        ++*origin;
    ok = ok && (*origin < catalog->origin_count || add_origin(catalog, &url, error));
    url_free(&url);
    free(text);
    return ok;
}

bool catalog_place_target(Catalog *catalog, Span typed, Buffer *target, uint8_t *origin,
                          Error *error)
{
    *origin = 0;
    return (!url_is_absolute(typed) || find_origin(catalog, url_origin(typed), origin, error)) &&
           url_append_target(target, typed, catalog->origins[*origin], error);
}

void catalog_append_fields(const Catalog *catalog, uint8_t origin, Buffer *out)
{
    Span rest = buffer_span(&catalog->fields);
    for (Field field; fields_next(&rest, &field);)
        if (!origin || !(credentials_in_field(field) || field_is(field, "Host")))
            fields_add(out, field.name, field.value);
    if (origin && catalog->origins[origin]->userinfo)
        fields_add_basic(out, span_of(catalog->origins[origin]->userinfo));
}

/*
 * A file that names only production must not be loaded by a command that names only a test server.
 */
bool catalog_check_origins(const Catalog *catalog, Error *error)
{
    for (size_t i = 0; i < catalog->item_count; i++)
        if (!catalog->items[i].origin)
            return true;
    return error_set(error,
                     "every request is for another origin than the run's %s, the first for %s: "
                     "leave the URL out of the command, or change the file's",
                     catalog->origins[0]->shown, catalog->origins[1]->shown);
}
