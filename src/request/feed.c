#include <stdlib.h>

#include "base/memory.h"
#include "request/state.h"

Feed *feed_new(Source *source, const Address *address, Error *error)
{
    (void)address, (void)error;
    Feed *feed = memory_new(1, sizeof *feed);
    *feed = (Feed){.source = source, .older = source->feeds};
    source->feeds = feed;
    if (!source->rotation.varies)
        feed->fixed = &source->catalog.patterns[0].request;
    if (source->catalog.spec->keep_transcript && !feed->older && !source->transcript.answered)
        feed->transcript = &source->transcript;
    return feed;
}

void feed_free(Feed *feed)
{
    buffer_free(&feed->transcript_body);
    free(feed);
}

bool feed_next(Feed *feed, Request *request, Buffer *storage)
{
    Source *source = feed->source;
    if (feed->fixed) {
        *request = *feed->fixed;
    } else {
        uint64_t ordinal =
            atomic_fetch_add_explicit(&source->next_ordinal, 1, memory_order_relaxed);
        rotation_make(&source->rotation, ordinal, request, storage);
    }
    if (feed->transcript)
        transcript_add_request(feed->transcript, request);
    return true;
}

void feed_share_unsent(Feed *feed, uint64_t count, uint64_t *by_entry)
{
    if (feed->source->traits.entry_count)
        rotation_share(&feed->source->rotation, feed->unsent, count, by_entry);
    feed->unsent += count;
}

bool feed_has_halted(const Feed *feed)
{
    (void)feed;
    return false;
}

const char *feed_failure(const Feed *feed)
{
    (void)feed;
    return NULL;
}

int64_t feed_delay_ns(Feed *feed)
{
    (void)feed;
    return 0;
}

const Address *feed_address(const Feed *feed)
{
    (void)feed;
    return NULL;
}

int64_t feed_script_ns(const Feed *feed)
{
    (void)feed;
    return 0;
}
