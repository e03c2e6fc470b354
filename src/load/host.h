/* The machine that the generator runs on, and how much of it a run should use. */
#pragma once

#include "load/plan.h"

typedef struct {
    uint32_t cpus;  /* that the generator may use */
    bool set_aside; /* they are only some of the machine's, so others remain for a server */
    bool has_quota; /* a cgroup limits its CPU time */
    bool server_is_local;
} Host;

Host host_inspect(const Plan *plan, const Address *server);

/* The plan's threads, or as few as its load needs; never more than `connections`. */
uint32_t host_choose_threads(const Host *host, const Plan *plan, uint32_t connections);

/* Whether threads may spin through the last microseconds before a request without taking a server's
 * CPU. */
bool host_allows_spinning(const Host *host, uint32_t threads);

/* Fills in all but the CPU time. */
void host_describe(GeneratorFacts *facts);
