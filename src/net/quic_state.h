/*
 * The inside of a Quic. quic.c has its life, its timer and its failures; quic_handshake.c its TLS;
 * quic_streams.c its streams; and quic_output.c turns those into datagrams.
 */
#pragma once

#include <gnutls/gnutls.h>

#include "base/bounds.h"
#include "base/buffer.h"
#include "base/list.h"
#include "net/quic.h"
#include "net/quic_versions.h"

enum {
    /* Responses are taken as they come, so this bounds only what can wait behind a lost packet. */
    QUIC_WINDOW_BYTES = 1 << 28,
    /* Every path carries this much (RFC 9000, 14), so no probes are needed. */
    QUIC_DATAGRAM_BYTES = 1200,
};

/* ngtcp2 resends from our memory, even after a request has ended, so what it sends is a copy. */
typedef struct QuicBlock {
    struct QuicBlock *next;
    size_t length, acked_bytes;
    char bytes[];
} QuicBlock;

struct QuicStream {
    ListNode node; /* in one of the connection's three lists */
    void *owner;   /* NULL once it is released */
    int64_t id;
    QuicBlock *oldest, *newest; /* those that are not wholly acknowledged */
    Span unsent;                /* the end of `newest` */
    Span uncopied;              /* the end of the owner's body */
    uint32_t used_window_bytes;
    bool is_request;
    bool has_ended; /* the server will send no more on it */
};

struct Quic {
    QuicSpec spec;
    ngtcp2_conn *conn;
    int64_t now_ns; /* ngtcp2's time, which must not go back */

    /* Streams that wait for a number; that have bytes to send; and all others. Oldest first. */
    ListNode waiting, sending, resting;
    uint32_t begun_requests; /* that have a number and an owner */

    int64_t write_due_ns; /* the latest for a write that is owed, or NEVER_NS */
    Buffer refused;       /* a train that the socket had no room for */

    gnutls_session_t session; /* freed as soon as it has no more use */
    ngtcp2_crypto_conn_ref reference;
    const char *certificate_fault;

    int failure;       /* ngtcp2's code for what ended the connection, or 0 */
    bool has_own_keys; /* those of quic_keys.h */
    bool was_answered, speaks_quic, is_ready, has_ticket, was_reset;
};

static inline ngtcp2_tstamp quic_time(Quic *quic, int64_t now_ns)
{
    quic->now_ns = max_ns(quic->now_ns, now_ns);
    return (ngtcp2_tstamp)quic->now_ns;
}

/* quic.c: the cause behind an error of ngtcp2's, which ends the connection. */
Cause quic_fail(Quic *quic, int code);

/* quic_handshake.c. `finish` is for when ngtcp2 has completed the handshake. */
void quic_handshake_attach(ngtcp2_callbacks *callbacks);
void quic_handshake_begin(Quic *quic);
Cause quic_handshake_finish(Quic *quic);
void quic_handshake_tidy(Quic *quic);

/* quic_streams.c */
void quic_streams_attach(ngtcp2_callbacks *callbacks);
void quic_streams_number(Quic *quic); /* moves as many as it may from `waiting` to `sending` */
void quic_streams_note_sent(Quic *quic, QuicStream *stream, size_t length);
void quic_streams_rest(Quic *quic, QuicStream *stream); /* it will send no more */
void quic_streams_free(Quic *quic);

/* quic_output.c */
void quic_output_attach(ngtcp2_callbacks *callbacks);
Cause quic_output_write(Quic *quic);
