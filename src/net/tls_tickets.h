/* The sessions that a client may resume, shared by its threads. */
#pragma once

#include <openssl/ssl.h>

typedef struct TlsTickets TlsTickets;

/* For sessions of any library. `copy` never gives NULL, and `release` is harmless on it. */
TlsTickets *tls_tickets_new(void *(*copy)(void *session), void (*release)(void *session));
void tls_tickets_free(TlsTickets *tickets);

/* Keeps a copy. */
void tls_tickets_keep(TlsTickets *tickets, void *session);

/*
 * The newest session, for the caller to release, or NULL. A server may honour a TLS 1.3 ticket only
 * once, so none is given twice unless it is the only one left.
 */
void *tls_tickets_take(TlsTickets *tickets);

/* For OpenSSL: collects the sessions of this context's connections, and lets a new one resume. */
TlsTickets *tls_tickets_collect(SSL_CTX *ssl);
void tls_tickets_offer(TlsTickets *tickets, SSL *connection);
