/* The sessions that a client may resume, shared by its threads. */
#pragma once

#include <openssl/ssl.h>

typedef struct TlsTickets TlsTickets;

/* Collects the sessions that servers give to this context's connections. */
TlsTickets *tls_tickets_new(SSL_CTX *ssl);
void tls_tickets_free(TlsTickets *tickets);

/*
 * Lets a new connection resume the newest session, if there is any. A server may honour a TLS 1.3
 * ticket only once, so none is offered twice unless it is the only one left.
 */
void tls_tickets_offer(TlsTickets *tickets, SSL *connection);
