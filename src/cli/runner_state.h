/* What a runner holds, for the files that implement it. */
#pragma once

#include "cli/outputs/outputs.h"
#include "cli/runner.h"
#include "run/testbed.h"

struct Runner {
    const Invocation *invocation;
    RunOptions *options;
    Url url, proxy;
    Gates gates;
    Testbed *testbed;
    bool server_output_shown;
    Coverage coverage; /* of its best run */
    bool is_cut_short;
    bool failed;
};

/* How much all its runs together cover of what was asked for. */
Coverage runner_coverage(const Runner *runner);

/* Like runner_run, but leaves the source unfinished when it gives a result. */
Result *runner_execute(Runner *runner, const Plan *plan, const RunObserver *extra);

/* Calls the script's done(). If that fails, it says why and the runner has failed. */
void runner_finish_source(Runner *runner, const Result *result);
