/*
 * wrk's Lua scripts. A Script is one Lua state: the main one, for setup() and done(), or a
 * thread's.
 */
#pragma once

#include "net/address.h"
#include "request/source.h"

typedef struct Script Script;

/* What every state begins with. It must outlive them. */
typedef struct {
    const SourceSpec *spec;
    Span code;
    Span method, fields, body; /* from the command line; the body's `data` is NULL without one */
} ScriptInput;

/*
 * Runs the file's top level. Every error here and below names the file, and the line if it has one.
 */
Script *script_load(const ScriptInput *input, Error *error);
void script_free(Script *script);

/*
 * Calls the main state's wrk.resolve() if this is its first thread, then its wrk.setup(), then the
 * thread's wrk.init(). `addresses` is where the run would connect, and is not empty.
 */
bool script_start(Script *main, Script *thread, const AddressList *addresses, Error *error);

/* Whether the script has a global function of this name. */
bool script_defines(Script *script, const char *name);

/*
 * Calls request(), or wrk.request() without one. The text is valid until the next call, and
 * `*is_new` is false if it is the one given last time. The text's `data` is NULL if the function
 * stopped the thread and gave no request.
 */
bool script_request(Script *script, Span *text, bool *is_new, Error *error);

/* `fields` is as script_keep_field leaves it. */
bool script_response(Script *script, unsigned status, Span fields, Span body, Error *error);
void script_keep_field(Buffer *fields, Span name, Span value);

bool script_delay(Script *script, int64_t *delay_ns, Error *error);
bool script_done(Script *main, const Result *result, Error *error);

/* Whether thread:stop() was called. */
bool script_has_stopped(const Script *thread);

/* Undoes thread:stop(). */
void script_resume(Script *thread);

/* What thread.addr was set to, or NULL. */
const Address *script_address(const Script *thread);

/*
 * The time spent in request(), response() and delay(); an estimate, when they are quick and many.
 */
int64_t script_spent_ns(const Script *thread);
