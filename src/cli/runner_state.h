/* What a runner holds, for the files that implement it. */
#pragma once

#include "cli/runner.h"
#include "run/testbed.h"

struct Runner {
    RunOptions *options;
    Url url;
    Gates gates;
    Testbed *testbed;
    bool server_output_shown;
    bool failed;
};

/* Like runner_run, but leaves the source unfinished when it gives a result. */
Result *runner_execute(Runner *runner, const Plan *plan, const RunObserver *extra);

/* Calls the script's done(). If that fails, it says why and the runner has failed. */
void runner_finish_source(Runner *runner, const Result *result);
