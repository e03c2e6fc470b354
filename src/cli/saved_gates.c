#include "cli/saved_gates.h"

#include <stdlib.h>

#include "base/memory.h"

static void set_checks(SavedRun *run, json_t *object, GateReport checks)
{
    gate_report_free(&run->gates);
    run->gates = checks;
    if (!object)
        return;
    json_object_set_new(object, "gates", json_of_gates(&checks));
    for (unsigned i = 0; i < run->result->stage_count; i++)
        json_object_set_new(json_array_get(json_object_get(object, "stages"), i), "gates",
                            json_of_gates(gate_report_of_stage(&checks, i)));
}

/* A benchmark passes only if each of its runs does. */
static GateReport judge_benchmark(const Gates *gates, Saved *saved, json_t *document)
{
    GateReport *reports = memory_new(saved->run_count, sizeof *reports);
    size_t kept = 0;
    for (unsigned i = 0; i < saved->run_count; i++) {
        SavedRun *run = &saved->runs[i];
        reports[i] = gates_judge(gates, run->result);
        set_checks(run, json_array_get(json_object_get(document, "runs"), i), reports[i]);
        kept = run->result->start_unix_ns == saved->top.result->start_unix_ns ? i : kept;
    }
    GateReport all = gate_report_of_runs(reports, saved->run_count, kept);
    free(reports);
    return all;
}

bool saved_gates_judge(const Gates *gates, Saved *saved, json_t *document, Error *error)
{
    if (saved->kind == SAVED_FIND)
        return error_set(error, "gates cannot judge a search, whose own gates chose its steps");
    const Result *result = saved->top.result;
    if (!gates_check_result(gates, result, error))
        return false;
    GateReport checks =
        saved->run_count ? judge_benchmark(gates, saved, document) : gates_judge(gates, result);
    /* The run would have exited with its signal's code, so a part of it must not pass. */
    if (result->interrupted && !result->aborted)
        gate_report_add_failure(&checks, "complete", "the run was interrupted");
    set_checks(&saved->top, document, checks);
    return true;
}
