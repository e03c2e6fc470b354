/* What a session holds, for the files that implement it. */
#pragma once

#include "bench/cost/server.h"
#include "cli/session.h"

struct Session {
    RunOptions *options;
    Url url;
    Plan plan; /* owns its source and TLS context */
    Gates gates;
    cpu_set_t generator_cpus, server_cpus;
    Server *server;
    Meter *named_meter; /* of --server-pid or --server-cgroup */
    bool failed;
};

/* Like session_run, but leaves the source unfinished when it gives a result. */
Result *session_execute(Session *session, const Plan *plan, const RunObserver *extra);

/* Calls the script's done(). If that fails, it says why and the session has failed. */
void session_finish_source(Session *session, const Result *result);
