/* One connection's open streams, found by their numbers. */
#pragma once

#include "proto/http2_fields.h"

typedef struct {
    Exchange *exchange;      /* NULL once the stream has ended */
    int64_t send_room_bytes; /* the server's window, which a change of SETTINGS can take below 0 */
    Http2Body body;          /* of the response */
    uint32_t used_window_bytes; /* of ours, since our last WINDOW_UPDATE */
    int32_t id;
} Http2Stream;

/* All zeros to begin with. */
typedef struct {
    Http2Stream *items; /* oldest first; those that have ended stay until their room is needed */
    uint32_t count, capacity;
    uint32_t open_count;
    int32_t newest_id; /* 0 before the first */
} Http2Streams;

/* Whether the connection has used up its stream numbers. */
static inline bool http2_streams_are_spent(const Http2Streams *streams)
{
    return streams->newest_id == INT32_MAX;
}

/* Opens the next stream, and gives the exchange its number. This may move the other streams. */
Http2Stream *http2_streams_open(Http2Streams *streams, Exchange *exchange);

/* The open stream with this number, or NULL. */
Http2Stream *http2_streams_find(const Http2Streams *streams, int32_t id);

/* Ends an open stream, and gives its exchange. */
Exchange *http2_streams_end(Http2Streams *streams, Http2Stream *stream);

void http2_streams_free(Http2Streams *streams);
