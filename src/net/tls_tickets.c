#include "net/tls_tickets.h"

#include <pthread.h>
#include <stdbool.h>
#include <stdlib.h>

#include "base/memory.h"

enum { TICKETS_MAX = 1024 };

/* A stack in a ring: when it is full, the oldest gives way. */
struct TlsTickets {
    void *(*copy)(void *session);
    void (*release)(void *session);
    pthread_mutex_t lock;
    void *ring[TICKETS_MAX];
    unsigned top;
    bool top_was_offered;
};

TlsTickets *tls_tickets_new(void *(*copy)(void *session), void (*release)(void *session))
{
    TlsTickets *tickets = memory_new(1, sizeof *tickets);
    tickets->copy = copy;
    tickets->release = release;
    pthread_mutex_init(&tickets->lock, NULL);
    return tickets;
}

void tls_tickets_free(TlsTickets *tickets)
{
    if (!tickets)
        return;
    for (unsigned i = 0; i < TICKETS_MAX; i++)
        tickets->release(tickets->ring[i]);
    pthread_mutex_destroy(&tickets->lock);
    free(tickets);
}

void tls_tickets_keep(TlsTickets *tickets, void *session)
{
    void *copy = tickets->copy(session);
    pthread_mutex_lock(&tickets->lock);
    if (!tickets->top_was_offered)
        tickets->top = (tickets->top + 1) % TICKETS_MAX;
    void *replaced = tickets->ring[tickets->top];
    tickets->ring[tickets->top] = copy;
    tickets->top_was_offered = false;
    pthread_mutex_unlock(&tickets->lock);
    tickets->release(replaced);
}

void *tls_tickets_take(TlsTickets *tickets)
{
    pthread_mutex_lock(&tickets->lock);
    void *session = tickets->ring[tickets->top];
    unsigned below = (tickets->top + TICKETS_MAX - 1) % TICKETS_MAX;
    if (tickets->ring[below]) {
        tickets->ring[tickets->top] = NULL;
        tickets->top = below;
    } else if (session) {
        session = tickets->copy(session);
        tickets->top_was_offered = true;
    }
    pthread_mutex_unlock(&tickets->lock);
    return session;
}

static void *copy_ssl_session(void *session)
{
    return memory_checked(SSL_SESSION_dup(session));
}

static void release_ssl_session(void *session)
{
    SSL_SESSION_free(session);
}

/* It takes a copy, since OpenSSL spoils a connection's own session when that ends abruptly. */
static int keep_ssl_session(SSL *connection, SSL_SESSION *session)
{
    tls_tickets_keep(SSL_CTX_get_app_data(SSL_get_SSL_CTX(connection)), session);
    return 0;
}

TlsTickets *tls_tickets_collect(SSL_CTX *ssl)
{
    TlsTickets *tickets = tls_tickets_new(copy_ssl_session, release_ssl_session);
    SSL_CTX_set_app_data(ssl, tickets);
    SSL_CTX_set_session_cache_mode(ssl, SSL_SESS_CACHE_CLIENT | SSL_SESS_CACHE_NO_INTERNAL);
    SSL_CTX_sess_set_new_cb(ssl, keep_ssl_session);
    return tickets;
}

void tls_tickets_offer(TlsTickets *tickets, SSL *connection)
{
    SSL_SESSION *session = tls_tickets_take(tickets);
    if (session)
        SSL_set_session(connection, session);
    SSL_SESSION_free(session);
}
