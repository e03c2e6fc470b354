/* The machine that the generator runs on, and how much of it a run should use. */
#pragma once

#include "load/plan.h"

typedef struct {
    uint32_t cpus;     /* that the generator may use */
    double quota_cpus; /* what a cgroup limits its CPU time to, or INFINITY */
    bool shares_cpus;  /* the server runs on those CPUs too */
} Host;

Host host_inspect(const Plan *plan, const Address *server);

/* The plan's threads, or as few as its load needs; never more than `connections`. */
uint32_t host_choose_threads(const Host *host, const Plan *plan, uint32_t connections);

/* Whether threads may spin through the last microseconds before a request without taking a server's
 * CPU. */
bool host_allows_spinning(const Host *host, uint32_t threads);

/* Fills in all but the CPU time. */
void host_describe(GeneratorFacts *facts);
