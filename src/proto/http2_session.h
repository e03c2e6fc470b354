/* One HTTP/2 connection, as http2_client.c and http2_events.c share it. */
#pragma once

#include <nghttp2/nghttp2.h>

#include "proto/client.h"

enum { HTTP2_FRAME_HEADER_BYTES = 9 };

typedef enum { HTTP2_BLOCK_INTERIM, HTTP2_BLOCK_HEAD, HTTP2_BLOCK_TRAILERS } Http2BlockKind;

typedef struct {
    nghttp2_session *library;
    ClientContext *context;
    Client *client;

    /* The newest exchanges wait, with no stream_id, until the link and the server have room. */
    uint32_t waiting_count;
    uint32_t stream_count, stream_limit;

    int32_t latest_id; /* the last look-up, kept since a stream's frames often come together */
    Exchange *latest;

    /* For the PING that shows a silent server to be alive; see `wake` in http2_client.c. */
    int64_t last_send_ns;
    int64_t silent_since_ns; /* the first send that nothing has followed, or INT64_MAX */
    int64_t wake_ns;

    size_t block_bytes;     /* of the header block being read, decoded */
    size_t blocked_answers; /* frames, such as PING's, answered while the link was blocked */
    Cause failure;
    uint32_t goaway_code; /* the server's reason to leave */
    Http2BlockKind block; /* the one being read, which counts as interim until its :status */
    bool greeted;         /* the server's SETTINGS have come */
    bool going_away;      /* no new stream may start */
} Http2Session;

/* Installs what turns nghttp2's callbacks into ClientEvents. */
void http2_events_attach(nghttp2_session_callbacks *callbacks);

/* The exchange on a stream, or NULL if it has ended. */
Exchange *http2_exchange_of(Http2Session *session, int32_t stream_id);

/* Makes nghttp2 forget the exchange, so that later frames on its stream are ignored. */
void http2_detach(Http2Session *session, const Exchange *exchange);

/* Ends the connection with this cause, or with CAUSE_NOT_HTTP2 before the server's SETTINGS. */
void http2_fail(Http2Session *session, Cause cause, Span why);

/* Takes no more requests, and sends those that wait elsewhere. */
void http2_go_away(Http2Session *session);

/* The oldest exchange that has no stream yet. `waiting_count` must not be 0. */
Exchange *http2_first_waiting(const Http2Session *session);
