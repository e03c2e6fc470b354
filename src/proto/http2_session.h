/*
 * One HTTP/2 connection. http2_client.c sends its requests, http2_events.c takes the server's
 * frames, and http2_session.c has what both of them do.
 */
#pragma once

#include "proto/http2_hpack.h"
#include "proto/http2_streams.h"

/* Responses are taken as they come, so a window protects nothing and could only slow them. */
enum { HTTP2_WINDOW_BYTES = 1 << 30 };

typedef struct {
    ClientContext *context; /* its `shared` is an Http2Scratch */
    Client *client;
    Http2Reader reader;
    Http2Encoder encoder;
    Http2Decoder decoder;
    Http2Streams streams;
    Http2Stream *frame_stream; /* valid only within http2_take_bytes, which opens no stream */

    /* The newest exchanges wait, with no stream_id, until the link and the server have room. */
    uint32_t waiting_count;
    uint32_t stream_limit;

    /* After a refused stream, none begins until `resume_ns`; see `pause_after_refusal`. */
    int64_t resume_ns, next_pause_ns;

    /* Flow control of the whole connection. Each stream has its own too. */
    int64_t send_room_bytes;
    uint32_t new_stream_room_bytes; /* the server's SETTINGS_INITIAL_WINDOW_SIZE */
    uint32_t used_window_bytes;
    bool may_have_uploads; /* false if every open stream has put all of its body */

    /* Frames other than requests. They wait for a `produce` on a link that is not blocked. */
    Buffer control;
    uint32_t waiting_acks; /* those among them that the server asked for */

    /* For the PING that shows a silent server to be alive; see `wake` in http2_client.c. */
    int64_t last_send_ns;
    int64_t silent_since_ns; /* the first send that nothing has followed, or NEVER_NS */

    int64_t wake_ns; /* no later than that PING, or than `resume_ns` if a request waits for it */

    Http2Fault fault;
    uint32_t goaway_code;     /* the server's reason to leave */
    int32_t last_accepted_id; /* by the server's GOAWAY, or INT32_MAX */
    bool greeted;             /* the server's SETTINGS have come */
    bool settings_acked;      /* it has acknowledged ours */
    bool going_away;          /* no new stream may start */
} Http2Session;

/* Raises the ClientEvents in the server's next bytes. It stops once it has set `fault`. */
void http2_take_bytes(Http2Session *session, Span bytes);

/* Adds a frame to `control`, and gives the room for its payload, which the caller fills. */
char *http2_queue_frame(Http2Session *session, Http2Frame frame);

/* Lets the server send so much more on a stream, or with a number of 0 on the connection. */
void http2_widen_window(Http2Session *session, int32_t stream_id, uint32_t bytes);

/* Ends a stream and tells the server so. It gives the stream's exchange, and raises no event. */
Exchange *http2_reset(Http2Session *session, Http2Stream *stream, uint32_t code);

/* Takes no more requests, and sends those that wait elsewhere. */
void http2_go_away(Http2Session *session);

/* The oldest exchange that has no stream yet. `waiting_count` must not be 0. */
Exchange *http2_first_waiting(const Http2Session *session);

static inline size_t http2_unsent_body_bytes(const Exchange *exchange)
{
    return exchange->request.body.length - exchange->body_put_bytes;
}
