/* A server that tactus starts, measures and always stops. */
#pragma once

#include "bench/cost/meter.h"

typedef struct {
    char *const *command;           /* its words, then NULL; run without a shell */
    const Destination *destination; /* where it must come to listen; refused if already taken */
    bool speaks_quic;               /* there, rather than TCP */
    const cpu_set_t *cpus;          /* NULL for any */
    int64_t start_timeout_ns;
} ServerSpec;

typedef struct Server Server;

/* Starts nothing yet. What the spec points to must outlive the server. */
Server *server_new(const ServerSpec *spec);

/* Returns once it listens. Call server_stop after a failure too. */
bool server_start(Server *server, Error *error);

/* A meter of every descendant, orphans too, to be closed before the server is stopped. */
Meter *server_open_meter(const Server *server, Error *error);

/* False if it has died. The error says how. */
bool server_check(const Server *server, Error *error);

/* Appends the last lines of its standard output and error, as it wrote them. */
void server_last_output(const Server *server, Buffer *out);

/* Stops it and all its descendants, and frees. False if some may still be running. */
bool server_stop(Server *server, Error *error);

/* Makes server_start give up its wait. Safe in a signal handler, like the next. */
void server_interrupt(void);

/* Kills a started server and its descendants, for an exit at once. */
void server_kill_now(void);

/*
 * Divides this process's CPUs between server and generator. Either list ("0-3,8") may be NULL, and
 * that side gets the rest, or half. With one CPU both get it. Errors name the list.
 */
bool server_divide_cpus(const char *server_list, const char *generator_list, cpu_set_t *server,
                        cpu_set_t *generator, Error *error);
