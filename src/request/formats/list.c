/* --urls: one URL or path a line, alone or as a request line. */
#include <stdlib.h>

#include "base/memory.h"
#include "request/catalog.h"
#include "request/formats/request_line.h"
#include "request/input.h"
#include "request/route.h"

static bool compile_target(Catalog *catalog, Span target, Item *item, Error *error)
{
    if (!memchr(target.data, '{', target.length))
        return true;
    Template template = {0};
    bool ok = template_add_target(&template, target, &catalog->scope, error);
    if (ok && template.piece_count) {
        item->target = memory_new(1, sizeof template);
        *item->target = template;
    } else {
        template_free(&template);
    }
    return ok;
}

/* A line may be copied from an access log. Its version tells of that day, and is passed over. */
static bool check_line(const Catalog *catalog, RequestLine parts, Error *error)
{
    Span head = buffer_span(&catalog->patterns[0].head.text), method = span_cut(&head, ' ');
    Span after_version = parts.version;
    input_take_until(&after_version, " \t");
    if (after_version.length)
        return error_set(error, "nothing may follow the HTTP version");
    if (parts.method.length && !span_equal_nocase(parts.method, method))
        return error_set(error,
                         "the line's method is not the list's, which is %.*s: set that with -m, or "
                         "use --mix for several",
                         SPAN_ARGS(method));
    return input_check_utf8(parts.target, error) && request_line_check_target(parts.target, error);
}

static bool append_target(Catalog *catalog, Span typed, Item *item, Error *error)
{
    Buffer url = {0};
    request_line_append_target(&url, typed, catalog->spec->url);
    bool ok =
        catalog_place_target(catalog, buffer_span(&url), &catalog->targets, &item->origin, error);
    buffer_free(&url);
    return ok;
}

static bool add_line(Catalog *catalog, Span line, Error *error)
{
    RequestLine parts = request_line_split(line);
    Buffer *targets = &catalog->targets;
    Item item = {.weight = 1, .target_at = (uint32_t)targets->length};
    if (!append_target(catalog, parts.target, &item, error) || !check_line(catalog, parts, error))
        return false;
    item.target_bytes = (uint32_t)targets->length - item.target_at;
    Span target = {targets->data + item.target_at, item.target_bytes};
    return compile_target(catalog, target, &item, error) &&
           catalog_add_item(catalog, item, (Span){0}, error);
}

static Span route_of(const Catalog *catalog, const Item *item, bool with_query, Buffer *room)
{
    Span target = {catalog->targets.data + item->target_at, item->target_bytes};
    room->length = 0;
    if (item->origin)
        buffer_append(room, span_of(catalog->origins[item->origin]->authority));
    route_append(room, input_take_until(&target, "?"));
    buffer_append(room, with_query ? target : (Span){0});
    return buffer_span(room);
}

/* With `with_query` it gives up, and returns false, unless every line can keep its query. */
static bool give_rows(Catalog *catalog, bool with_query)
{
    RouteRows *rows = route_rows_new();
    Buffer room = {0};
    Item *items = catalog->items, *end = items + catalog->item_count;
    bool fits = true;
    for (const Item *item = items; fits && item < end; item++) {
        route_rows_count(rows, route_of(catalog, item, with_query, &room));
        fits = !with_query || route_rows_all_fit(rows);
    }
    if (fits)
        catalog->entry_count = route_rows_choose(rows, catalog->entry_names);
    for (Item *item = items; fits && item < end; item++)
        item->entry = route_rows_find(rows, route_of(catalog, item, with_query, &room));
    buffer_free(&room);
    route_rows_free(rows);
    return fits;
}

static bool refuse_as_empty(const char *path, Error *error)
{
    return error_set(error, "%s holds no URL", path);
}

bool list_read(Catalog *catalog, const char *path, Error *error)
{
    Lines lines;
    bool ok =
        lines_open(&lines, path, error) && catalog_add_command_line(catalog, (Span){0}, error);
    for (Span line; ok && lines_next_filled(&lines, &line);)
        ok = add_line(catalog, line, error) || input_blame(path, lines.number, error);
    lines_close(&lines);
    ok = ok && (catalog->item_count || refuse_as_empty(path, error));
    /* A short list's queries were chosen to differ, as in ?size=1 and ?size=1000. */
    if (ok && !give_rows(catalog, true))
        give_rows(catalog, false);
    return ok;
}

bool list_first_url(const char *path, Buffer *url, Error *error)
{
    Lines lines;
    bool ok = lines_open(&lines, path, error), is_empty = true;
    for (Span line; ok && !url->length && lines_next_filled(&lines, &line);) {
        is_empty = false;
        request_line_append_target(url, request_line_split(line).target, NULL);
        if (!url_is_absolute(buffer_span(url)))
            url->length = 0;
    }
    lines_close(&lines);
    return ok && (!is_empty || refuse_as_empty(path, error));
}
