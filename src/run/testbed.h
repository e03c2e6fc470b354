/*
 * All that the runs against one target share: the source of requests, the TLS context, a server
 * that tactus starts, the meter of its cost and the division of the CPUs. Open it once, run it any
 * number of times, and close it. It prints nothing: errors and facts go to the caller.
 */
#pragma once

#include "bench/validation/validate.h"
#include "load/run.h"
#include "request/grpc/reflection.h"

/* Zero or NULL is "none". What the pointers lead to must outlive the testbed. */
typedef struct {
    Plan load;                /* checked, and whole but for what needs its source, and CPUs */
    const SourceSpec *source; /* with the target's URL */
    TlsClientSettings tls;    /* the host and the protocol come from the URL and the load */
    const Url *proxy;

    char *const *server_command; /* a server to start: its words, then NULL */
    int64_t server_start_ns;     /* how long it may take to listen */
    pid_t server_pid;            /* a process or a cgroup to measure, in place of that server */
    const char *server_cgroup;
    const char *server_cpus, *generator_cpus; /* lists, such as "0-3,8" */

    /* Gives a result's `config`, as a new object: the caller knows how the load was asked for. */
    json_t *(*describe)(const void *self, const Plan *plan);
    const void *self;
} TestbedSpec;

typedef struct Testbed Testbed;

/* Reads every input. It sends no byte and starts no process, so a failure is the input's. */
Testbed *testbed_open(const TestbedSpec *spec, Error *error);

/* Starts the server, if there is one to start, and returns once it listens. */
bool testbed_start(Testbed *testbed, Error *error);

/* Next: asks the servers for the descriptors that gRPC calls still lack, if there are any. */
ReflectionResult testbed_reflect(Testbed *testbed, bool (*interrupted)(void), Error *error);

/* Stops a started server, and frees. False if some of its processes could not be stopped. */
bool testbed_close(Testbed *testbed, Error *error);

/* The spec's load, made whole. It never changes: for another rate or length, run a copy. */
const Plan *testbed_plan(const Testbed *testbed);

/*
 * One run, which gives a whole and judged result for result_free, or NULL if the generator could
 * not run. After a result, the caller ends the run with source_finish, whenever it wants a
 * script's done() to be called.
 */
Result *testbed_run(Testbed *testbed, const Plan *plan, const RunObserver *observers,
                    size_t observer_count, Error *error);

/* validate_run on the target, with its headers and TLS settings, always over HTTP/1.1. */
bool testbed_validate(Testbed *testbed, const char *contract, int64_t timeout_ns,
                      bool (*interrupted)(void), Validation *validation, Error *error);

/* False if a started server has died. The error says how. */
bool testbed_check_server(const Testbed *testbed, Error *error);

/* Appends the last lines that a started server wrote, as it wrote them. */
void testbed_server_output(const Testbed *testbed, Buffer *out);
