#include "proto/http2_fields.h"

#include <ctype.h>
#include <stdlib.h>

#include "base/memory.h"
#include "proto/http1.h"

enum { SLOT_BITS = 10, PSEUDO_FIELDS_MAX = 4 };

/* A constant head's fields, which point into its own copy of the head. */
typedef struct {
    Span head;
    char *copy;
    Http2Fields fields;
} Slot;

/* A slot is never given up, since nghttp2 may point into it. Other heads are translated anew. */
struct Http2FieldCache {
    Buffer scratch; /* of nghttp2_nv */
    Slot slots[1 << SLOT_BITS];
};

Http2FieldCache *http2_field_cache_new(void)
{
    return memory_new(1, sizeof(Http2FieldCache));
}

void http2_field_cache_free(Http2FieldCache *cache)
{
    for (Slot *slot = cache->slots; slot < cache->slots + COUNT_OF(cache->slots); slot++) {
        free(slot->copy);
        free(slot->fields.items);
    }
    buffer_free(&cache->scratch);
    free(cache);
}

static nghttp2_nv field(Span name, Span value)
{
    return (nghttp2_nv){(uint8_t *)name.data, (uint8_t *)(value.length ? value.data : ""),
                        name.length, value.length, NGHTTP2_NV_FLAG_NONE};
}

static bool is_about_the_connection(Span name, Span value)
{
    static const Span NAMES[] = {{"connection", 10},       {"keep-alive", 10},
                                 {"upgrade", 7},           {"http2-settings", 14},
                                 {"proxy-connection", 16}, {"transfer-encoding", 17}};
    for (size_t i = 0; i < COUNT_OF(NAMES); i++)
        if (name.length == NAMES[i].length && span_equal_nocase(name, NAMES[i]))
            return true;
    return span_equal_nocase(name, SPAN("te")) && !span_equal_nocase(value, SPAN("trailers"));
}

/* Splits "http://host/path", as sent to a proxy, and leaves any other target whole. */
static Span path_of(Span target, Span *authority)
{
    const char *slashes =
        target.data[0] == '/' ? NULL : memmem(target.data, target.length, "://", 3);
    if (!slashes)
        return target;
    span_take(&target, (size_t)(slashes + 3 - target.data));
    const char *path = memchr(target.data, '/', target.length);
    *authority = span_take(&target, path ? (size_t)(path - target.data) : target.length);
    return target.length ? target : SPAN("/");
}

static Http2Fields translate(Buffer *scratch, Span head, Span scheme)
{
    Span line = span_trim(span_cut(&head, '\n')), authority = {0};
    Span method = span_cut(&line, ' '), target = span_cut(&line, ' ');
    if (!http1_is_token(method) || !target.length)
        return (Http2Fields){0};

    /* The pseudo-fields come first but are known last, so they fill this room from its end. */
    scratch->length = 0;
    buffer_reserve(scratch, PSEUDO_FIELDS_MAX * sizeof(nghttp2_nv));
    scratch->length = PSEUDO_FIELDS_MAX * sizeof(nghttp2_nv);
    while ((line = span_trim(span_cut(&head, '\n'))).length) {
        Span name = span_cut(&line, ':'), value = span_trim(line);
        if (!http1_is_token(name))
            return (Http2Fields){0};
        nghttp2_nv next = field(name, value);
        if (span_equal_nocase(name, SPAN("host")))
            authority = value;
        else if (!is_about_the_connection(name, value))
            buffer_append(scratch, (Span){(const char *)&next, sizeof next});
    }

    nghttp2_nv *all = (nghttp2_nv *)scratch->data, *first = all + PSEUDO_FIELDS_MAX;
    if (span_equal(method, SPAN("CONNECT"))) {
        authority = target;
    } else {
        *--first = field(SPAN(":path"), path_of(target, &authority));
        *--first = field(SPAN(":scheme"), scheme);
    }
    if (authority.length)
        *--first = field(SPAN(":authority"), authority);
    *--first = field(SPAN(":method"), method);
    return (Http2Fields){first, scratch->length / sizeof *all - (size_t)(first - all)};
}

/* nghttp2 puts a name in lower case only when it copies it. */
static void fill(Slot *slot, Buffer *scratch, Span head, Span scheme)
{
    *slot = (Slot){.head = head, .copy = span_copy(head)};
    Http2Fields fields = translate(scratch, (Span){slot->copy, head.length}, scheme);
    slot->fields = (Http2Fields){memory_new(fields.count, sizeof(nghttp2_nv)), fields.count};
    for (size_t i = 0; i < fields.count; i++) {
        nghttp2_nv item = fields.items[i];
        for (size_t at = 0; item.name[0] != ':' && at < item.namelen; at++)
            item.name[at] = (uint8_t)tolower(item.name[at]);
        item.flags = NGHTTP2_NV_FLAG_NO_COPY_NAME | NGHTTP2_NV_FLAG_NO_COPY_VALUE;
        slot->fields.items[i] = item;
    }
}

Http2Fields http2_fields_of(Http2FieldCache *cache, const Request *request, Span scheme)
{
    Span head = request->head;
    if (request->head_is_constant) {
        uint64_t hash = (uintptr_t)head.data * UINT64_C(0x9e3779b97f4a7c15);
        Slot *slot = &cache->slots[hash >> (64 - SLOT_BITS)];
        if (!slot->copy)
            fill(slot, &cache->scratch, head, scheme);
        if (slot->head.data == head.data && slot->head.length == head.length)
            return slot->fields;
    }
    return translate(&cache->scratch, head, scheme);
}
