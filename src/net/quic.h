/*
 * A client's QUIC connection, by ngtcp2: datagrams in, the bytes of streams out, and the reverse.
 * It reads no clock. A call that gives a cause has ended the connection, and leaves more words in
 * the spec's `detail`; only quic_close may follow it.
 */
#pragma once

#include "net/link.h"

typedef struct Quic Quic;
typedef struct QuicStream QuicStream;

/* These come during quic_receive. They may open and release streams, and call nothing else. */
typedef struct {
    /* The server has opened a stream, on which only it sends. Gives its owner. */
    void *(*accept)(void *user, QuicStream *stream);
    /* A stream's next bytes. After the last, and after a reset, its owner must release it. */
    void (*data)(void *user, void *owner, Span bytes, bool is_last);
    void (*reset)(void *user, void *owner, uint64_t code);
} QuicEvents;

typedef struct {
    LinkIo *io; /* over a transport of datagrams; it is told the bytes sent and the TLS facts */
    int socket;
    TlsContext *tls; /* made for "h3" */
    const QuicEvents *events;
    void *user;
    Error *detail;
    int64_t answer_by_ns, ready_by_ns; /* the limits for any datagram, and for the handshake */
} QuicSpec;

/* The handshake begins with the first quic_flush. */
Quic *quic_new(const QuicSpec *spec, int64_t now_ns);

/*
 * Tells the server, if there is any point, with this code of the application's. Frees the
 * connection and its streams, with no event, and leaves the socket open.
 */
void quic_close(Quic *quic, uint64_t code, int64_t now_ns);

Cause quic_receive(Quic *quic, Span datagram, int64_t arrival_ns);

/*
 * Sends what the streams have, as far as the server and congestion allow. With nothing of theirs to
 * send, acknowledgements are left to the timer, in the hope that a request will carry them: for a
 * few milliseconds if `is_idle`, and else only until the caller next runs its timers.
 */
Cause quic_flush(Quic *quic, bool is_idle, int64_t now_ns);

/* Ask after each flush. At that time call quic_wake, and flush again. */
int64_t quic_wake_ns(const Quic *quic);
Cause quic_wake(Quic *quic, int64_t now_ns);

/* Why the server closed the connection, after a call has given CAUSE_CLOSED. */
typedef struct {
    uint64_t code;
    bool is_quics; /* and not the application's */
} QuicCloseCode;

QuicCloseCode quic_close_code(const Quic *quic);

/* Whether the handshake is done, with the server's certificate and protocol accepted. */
bool quic_is_ready(const Quic *quic);

/* How many streams the server of a ready connection allowed at first. */
uint64_t quic_stream_limit(const Quic *quic);

/*
 * How many requests it can have at once just now: those that have begun and are not released, and
 * as many more as the server allows. An ended stream's place comes back only when the server says.
 */
uint64_t quic_request_places(const Quic *quic);

/*
 * A stream that sends `head`, then `body`, and ends. It begins when the server allows. The head is
 * copied, and the body must stay until the stream is released. The head is not empty.
 */
QuicStream *quic_request(Quic *quic, void *owner, Span head, Span body);

/* Sends these bytes on a stream of their own, on which only we send, and which never ends. */
void quic_announce(Quic *quic, Span bytes);

/* -1 while it waits for the server's leave to begin. */
int64_t quic_stream_id(const QuicStream *stream);

/* Whether the server has acknowledged all that it had to send. */
bool quic_stream_was_delivered(const QuicStream *stream);

/* Ends its owner's use of a stream. If it is unfinished, the server is told so with this code. */
void quic_release(Quic *quic, QuicStream *stream, uint64_t code);
