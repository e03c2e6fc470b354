/* A runner's --log and --save-failures. */
#include "base/text.h"
#include "cli/outputs/failures.h"
#include "cli/runner_state.h"

bool runner_check_evidence(Runner *runner, Invocation *invocation, Error *error)
{
    RunOptions *options = runner->options;
    if (options->source.trace && options->source.websocket)
        return error_set(error, "--trace cannot be used with a WebSocket, whose messages have no "
                                "headers");
    if (!options->failures_folder)
        return true;
    options->failures_folder = outputs_with_shard(invocation, options->failures_folder);
    return failures_open_folder(options->failures_folder, error);
}

bool runner_open_log(Runner *runner, Plan *plan)
{
    const RunOptions *options = runner->options;
    OutputStream *file = &runner->log_file;
    Error error;
    if (!options->log_path)
        return true;
    if (!output_stream_open(file, runner->invocation, options->log_path, REQUEST_LOG_OPENING,
                            &error))
        return runner_fail(runner, &error);
    runner->log =
        request_log_open(&file->draft, options->log_only, source_traits(plan->source), &error);
    if (!runner->log) {
        output_stream_close(file, false, COVERAGE_NONE);
        return runner_fail(runner, &error);
    }
    plan->log = request_log_queue(runner->log);
    return true;
}

static void close_log(Runner *runner, Result *result)
{
    LogCounts counts;
    Error error;
    bool written = request_log_close(runner->log, &counts, &error) || runner_fail(runner, &error);
    runner->log = NULL;
    if (counts.dropped)
        text_complain("--log: %s of %s lines were dropped, so that the load did not wait for them",
                      units_count((double)counts.dropped).text,
                      units_count((double)(counts.lines + counts.dropped)).text);
    if (!output_stream_close(&runner->log_file, written, runner_coverage(runner)))
        runner->failed = true;
    if (result)
        result->log = counts;
}

void runner_keep_evidence(Runner *runner, Result *result)
{
    const RunOptions *options = runner->options;
    if (runner->log)
        close_log(runner, result);
    if (!result || !options->failures_folder)
        return;
    unsigned saved;
    Error error;
    if (!failures_save(options->failures_folder, result, &saved, &error))
        runner_fail(runner, &error);
    if (saved && !options->quiet)
        text_complain("saved %u failure%s in %s", saved, saved == 1 ? "" : "s",
                      options->failures_folder);
}
