#include "proto/http2_streams.h"

#include <assert.h>
#include <stdlib.h>

#include "base/memory.h"

/* Drops the streams that have ended, and leaves at least as much room as the open ones take. */
static void make_room(Http2Streams *streams)
{
    uint32_t count = 0;
    for (uint32_t i = 0; i < streams->count; i++)
        if (streams->items[i].exchange)
            streams->items[count++] = streams->items[i];
    assert(count == streams->open_count);
    streams->count = count;
    if (streams->capacity <= 2 * count) {
        streams->capacity = 4 * count + 1;
        streams->items = memory_resize(streams->items, streams->capacity, sizeof(Http2Stream));
    }
}

Http2Stream *http2_streams_open(Http2Streams *streams, Exchange *exchange)
{
    assert(!http2_streams_are_spent(streams));
    if (streams->count == streams->capacity)
        make_room(streams);
    streams->newest_id += streams->newest_id ? 2 : 1; /* a client's streams are the odd ones */
    exchange->stream_id = streams->newest_id;
    streams->open_count++;
    Http2Stream *stream = &streams->items[streams->count++];
    *stream =
        (Http2Stream){.exchange = exchange, .body = HTTP2_NO_BODY_YET, .id = streams->newest_id};
    return stream;
}

static int compare_id(const void *id, const void *stream)
{
    return *(const int32_t *)id - ((const Http2Stream *)stream)->id;
}

Http2Stream *http2_streams_find(const Http2Streams *streams, int32_t id)
{
    if (!streams->open_count)
        return NULL;
    /* Unless a later stream has been dropped, its number says how far it is from the end. */
    uint32_t later_count = (uint32_t)(streams->newest_id - id) / 2;
    uint32_t guess = later_count < streams->count ? streams->count - 1 - later_count : 0;
    Http2Stream *stream = &streams->items[guess];
    if (stream->id != id)
        stream = bsearch(&id, streams->items, streams->count, sizeof *stream, compare_id);
    return stream && stream->exchange ? stream : NULL;
}

Exchange *http2_streams_end(Http2Streams *streams, Http2Stream *stream)
{
    Exchange *exchange = stream->exchange;
    assert(exchange);
    stream->exchange = NULL;
    streams->open_count--;
    return exchange;
}

void http2_streams_free(Http2Streams *streams)
{
    free(streams->items);
}
