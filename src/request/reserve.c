#include "request/reserve.h"

#include <assert.h>

#include "request/state.h"

uint64_t source_reserve(Source *source, uint64_t count)
{
    assert(!source->script_input.spec);
    return atomic_fetch_add(&source->next_ordinal, count);
}

bool feed_make_reserved(Feed *feed, uint64_t ordinal, Request *request, Buffer *storage)
{
    rotation_make(&feed->source->rotation, ordinal, request, storage);
    return feed_encode_call_or_halt(feed, request, storage);
}
