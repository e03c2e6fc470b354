#include <stdlib.h>

#include "base/memory.h"
#include "request/state.h"

Feed *feed_new(Source *source, const AddressList *addresses, Error *error)
{
    Feed *feed = memory_new(1, sizeof *feed);
    *feed = (Feed){.source = source, .older = source->feeds};
    source->feeds = feed;
    if (!source->rotation.varies)
        feed->fixed = &source->catalog.patterns[0].request;
    if (source->catalog.spec->keep_transcript && !feed->older && !source->transcript.shown.answered)
        feed->transcript = &source->transcript;
    return !source->script_input.spec || feed_start_script(feed, addresses, error) ? feed : NULL;
}

void feed_free(Feed *feed)
{
    script_free(feed->script);
    free(feed->batch);
    free(feed);
}

bool feed_next(Feed *feed, Request *request, Buffer *storage)
{
    Source *source = feed->source;
    if (feed_has_halted(feed))
        return false;
    if (feed->fixed) {
        *request = *feed->fixed;
    } else if (feed->script) {
        if (!feed_next_from_script(feed, request, storage))
            return false;
    } else {
        uint64_t ordinal =
            atomic_fetch_add_explicit(&source->next_ordinal, 1, memory_order_relaxed);
        rotation_make(&source->rotation, ordinal, request, storage);
    }
    if (feed->transcript)
        transcript_add_request(feed->transcript, &source->catalog, request);
    return true;
}

void feed_share_unsent(Feed *feed, uint64_t count, uint64_t *by_entry)
{
    if (feed->source->traits.entry_count)
        rotation_share(&feed->source->rotation, feed->unsent, count, by_entry);
    feed->unsent += count;
}
