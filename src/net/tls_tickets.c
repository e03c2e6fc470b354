#include "net/tls_tickets.h"

#include <pthread.h>
#include <stdbool.h>
#include <stdlib.h>

#include "base/memory.h"

enum { TICKETS_MAX = 1024 };

/* A stack in a ring: when it is full, the oldest gives way. */
struct TlsTickets {
    pthread_mutex_t lock;
    SSL_SESSION *ring[TICKETS_MAX];
    unsigned top;
    bool top_was_offered;
};

/* Keeps a copy, since OpenSSL spoils a connection's own session when that ends abruptly. */
static int keep(SSL *connection, SSL_SESSION *session)
{
    TlsTickets *tickets = SSL_CTX_get_app_data(SSL_get_SSL_CTX(connection));
    SSL_SESSION *copy = memory_checked(SSL_SESSION_dup(session));
    pthread_mutex_lock(&tickets->lock);
    if (!tickets->top_was_offered)
        tickets->top = (tickets->top + 1) % TICKETS_MAX;
    SSL_SESSION *replaced = tickets->ring[tickets->top];
    tickets->ring[tickets->top] = copy;
    tickets->top_was_offered = false;
    pthread_mutex_unlock(&tickets->lock);
    SSL_SESSION_free(replaced);
    return 0;
}

TlsTickets *tls_tickets_new(SSL_CTX *ssl)
{
    TlsTickets *tickets = memory_new(1, sizeof *tickets);
    pthread_mutex_init(&tickets->lock, NULL);
    SSL_CTX_set_app_data(ssl, tickets);
    SSL_CTX_set_session_cache_mode(ssl, SSL_SESS_CACHE_CLIENT | SSL_SESS_CACHE_NO_INTERNAL);
    SSL_CTX_sess_set_new_cb(ssl, keep);
    return tickets;
}

void tls_tickets_free(TlsTickets *tickets)
{
    if (!tickets)
        return;
    for (unsigned i = 0; i < TICKETS_MAX; i++)
        SSL_SESSION_free(tickets->ring[i]);
    pthread_mutex_destroy(&tickets->lock);
    free(tickets);
}

void tls_tickets_offer(TlsTickets *tickets, SSL *connection)
{
    pthread_mutex_lock(&tickets->lock);
    SSL_SESSION *session = tickets->ring[tickets->top];
    unsigned below = (tickets->top + TICKETS_MAX - 1) % TICKETS_MAX;
    if (tickets->ring[below]) {
        tickets->ring[tickets->top] = NULL;
        tickets->top = below;
    } else if (session) {
        session = SSL_SESSION_dup(session);
        tickets->top_was_offered = true;
    }
    pthread_mutex_unlock(&tickets->lock);
    if (session)
        SSL_set_session(connection, session);
    SSL_SESSION_free(session);
}
