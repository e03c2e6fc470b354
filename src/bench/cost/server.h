/* A server that tactus starts, measures and always stops. */
#pragma once

#include "bench/cost/meter.h"

typedef struct {
    char *const *command;           /* its words, then NULL; run without a shell */
    const Destination *destination; /* where it must come to listen; refused if already taken */
    const cpu_set_t *cpus;          /* NULL for any */
    int64_t start_timeout_ns;
} ServerSpec;

typedef struct Server Server;

/* Returns once it listens. On failure nothing is left running, and its last output has been shown.
 */
Server *server_start(const ServerSpec *spec, Error *error);

/* Covers every descendant, orphans too. Owned by the server. */
Meter *server_meter(Server *server);

/* False if it has died: says how, and shows its last output on standard error. */
bool server_check(Server *server, Error *error);

/* Shows its last output on standard error, unless that has been done. */
void server_show_output(Server *server);

/* Stops it and all its descendants, and frees. Harmless on NULL. */
void server_stop(Server *server);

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
