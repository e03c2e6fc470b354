/*
 * All that runs against one target share: URL, source, TLS, the server, CPUs and signals.
 * Open it once, run it any number of times, and close it.
 */
#pragma once

#include "analysis/gate.h"
#include "cli/command.h"
#include "load/run.h"

typedef struct Session Session;

/*
 * Checks `invocation->run`, reads every input, catches signals and starts the server, if there is
 * one to start. With a NULL `url` it takes the first of --urls or --mix. The invocation must
 * outlive the session. On failure it has said why, gives NULL and sets `*failure`.
 */
Session *session_open(Invocation *invocation, const char *url, ExitCode *failure);

/* Stops a started server, and frees. Harmless on NULL. */
void session_close(Session *session);

/* The plan that the options describe. Copy it to change rate, connections or duration. */
const Plan *session_plan(const Session *session);
const Url *session_url(const Session *session);

/*
 * One run, with progress as the options say (none with `run.quiet`), and `extra` unless it is NULL.
 * Gives a whole, judged result, for result_free: with target, config, fingerprint and the server's
 * cost. Gives NULL, having said why, when the generator could not run or a script failed.
 */
Result *session_run(Session *session, const Plan *plan, const RunObserver *extra);

/* One run and its report, with a script's done() after the report, as in wrk. */
ExitCode session_run_and_report(Session *session);

/* Shows the last output of a started server, if there is one, on standard error. */
void session_show_server_output(Session *session);

/* Whether a started server has died or a time series could not be written. It has said which. */
bool session_has_failed(const Session *session);

/* The gates that the options set. */
const Gates *session_gates(const Session *session);

/*
 * Writes a result as the options say: --format to -o, then --hdr and --html. Returns the exit code
 * for it: an interrupt's, else EXIT_CANNOT_RUN (no response at all, session_has_failed or a failed
 * write), else EXIT_GATE_FAILED, else EXIT_DONE.
 */
ExitCode session_report(Session *session, const Result *result);

/* The same in two parts, for a command with a report of its own. */
ExitCode session_write_extras(Session *session, const Result *result); /* --hdr and --html */
ExitCode session_exit_code(const Session *session, const Result *result);
