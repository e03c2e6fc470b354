/* --urls: one URL or path a line. */
#include <stdlib.h>

#include "base/memory.h"
#include "request/catalog.h"
#include "request/credentials.h"
#include "request/input.h"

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

static bool add_line(Catalog *catalog, Span line, Buffer *name, Error *error)
{
    Buffer *targets = &catalog->targets;
    Item item = {.weight = 1, .target_at = (uint32_t)targets->length};
    if (!url_append_target(targets, line, catalog->spec->url, error))
        return false;
    item.target_bytes = (uint32_t)targets->length - item.target_at;
    Span target = {targets->data + item.target_at, item.target_bytes};
    name->length = 0;
    credentials_mask_text(name, target);
    return compile_target(catalog, target, &item, error) &&
           catalog_add_item(catalog, item, buffer_span(name), error);
}

bool list_read(Catalog *catalog, const char *path, Error *error)
{
    Lines lines;
    Buffer name = {0};
    bool ok =
        lines_open(&lines, path, error) && catalog_add_command_line(catalog, (Span){0}, error);
    for (Span line; ok && lines_next_filled(&lines, &line);)
        ok = add_line(catalog, line, &name, error) || input_blame(path, lines.number, error);
    lines_close(&lines);
    buffer_free(&name);
    return ok && (catalog->item_count || error_set(error, "%s holds no URL", path));
}

bool list_first_url(const char *path, Buffer *url, Error *error)
{
    Lines lines;
    bool ok = lines_open(&lines, path, error);
    for (Span line; ok && !url->length && lines_next_filled(&lines, &line);)
        if (url_is_absolute(line))
            buffer_append(url, line);
    lines_close(&lines);
    return ok;
}
