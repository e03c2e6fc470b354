/* The reference server: its listeners and threads. */
#pragma once

#include "net/address.h"
#include "serve/peer.h"

enum { SERVE_MAX_LISTENERS = 2, SERVE_MAX_THREADS = 1024 };

typedef struct {
    Address address; /* serve_start fills in a port of 0 */
    TlsContext *tls; /* NULL for plain text; must outlive the server */
} ServeListener;

typedef struct {
    ServeListener listeners[SERVE_MAX_LISTENERS];
    size_t listener_count;
    size_t threads; /* at least 1 */
    PeerTimeouts timeouts;

    /* Called for each thread in turn. The server frees what it gives. */
    Transport *(*open_transport)(void *engine, Error *);
    void *engine;
} ServeSettings;

typedef struct Serve Serve;

/* Returns once every listener listens, or NULL. The threads inherit the caller's signal mask. */
Serve *serve_start(ServeSettings *settings, Error *error);

/* Closes every connection, and frees. */
void serve_stop(Serve *serve);
