/*
 * One connection's TLS, without I/O: records in, plain text out, and the reverse. OpenSSL is given
 * one whole record at a time, so that record.h can take over exactly where the handshake ends.
 */
#pragma once

#include "base/buffer.h"
#include "net/cause.h"
#include "net/tls.h"

typedef struct TlsSession TlsSession;

/* What one thread's sessions share. */
typedef struct {
    Buffer wire; /* any call may append records, which the caller sends, in order, and removes */
    Error detail;
    TlsFacts facts;
} TlsThread;

/* Installs the callbacks through which sessions work. */
void tls_session_attach(TlsContext *context);

/* Begins the handshake. */
TlsSession *tls_session_new(TlsContext *context, TlsThread *thread);

/* Appends close_notify, once, if it is in order. */
void tls_session_farewell(TlsSession *session, TlsThread *thread);

/* Wipes the keys. */
void tls_session_free(TlsSession *session);

bool tls_session_is_ready(const TlsSession *session);
bool tls_session_alpn_agreed(const TlsSession *session);

/* What ended the session, for good, or CAUSE_NONE. */
Cause tls_session_failure(const TlsSession *session);

/* Whether the peer has sent close_notify. */
bool tls_session_is_closed(const TlsSession *session);

/*
 * Whether the end of the stream can be trusted to end a body that has no length. Over TLS that
 * takes close_notify, or the body may have been cut short (RFC 9112, 9.8). `session` is NULL for
 * plain text.
 */
static inline bool tls_session_vouches_for_end(const TlsSession *session)
{
    return !session || tls_session_is_closed(session);
}

/*
 * Appends one record, within record_seal's limits. The session is ready. If OpenSSL is waiting for
 * the rest of a handshake message, the text is kept, and tls_session_next appends it later.
 */
void tls_session_seal(TlsSession *session, TlsThread *thread, const Span *pieces, size_t count);

/*
 * Puts the unfinished record of an earlier input back in front of `*input`, whose bytes, with the
 * RECORD_WIRE_MAX_BYTES before them, are the session's to write in.
 */
void tls_session_rejoin(TlsSession *session, Span *input);

/* Opens records of `*input`, in place, up to the next plain text. False when none is left. */
bool tls_session_next(TlsSession *session, TlsThread *thread, Span *input, Span *plain);

/* Hears of the end of the stream, and says whether it came inside a record. */
bool tls_session_end(TlsSession *session, TlsThread *thread);
