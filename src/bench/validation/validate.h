/* Whether a server keeps the contract that a profile relies on. */
#pragma once

#include <jansson.h>

#include "base/buffer.h"
#include "load/plan.h"
#include "report/junit.h"

typedef struct {
    const char *contract;           /* "echo" or "baseline" */
    const Url *url;                 /* the endpoint itself, such as /echo; its query is not used */
    const Destination *destination; /* its TLS context offers "http/1.1" */
    Span fields;                    /* further header lines for each request, each with its CRLF */
    int64_t timeout_ns;             /* for each check; 0 is 5 s */
    bool (*interrupted)(void);      /* optional: whether a signal has asked to give up */
} ValidationSpec;

static inline bool validate_is_interrupted(const ValidationSpec *spec)
{
    return spec->interrupted && spec->interrupted();
}

typedef struct {
    char *name;
    bool passed;
    char *detail; /* what was expected and what came; printable */
} ValidationCheck;

typedef struct {
    ValidationCheck *checks;
    size_t count;
    bool passed; /* every check did */
} Validation;

/* The error names the contracts that there are. */
bool validate_knows_contract(const char *contract, Error *error);

/*
 * Runs the contract's checks, none of which can hang. False, with nothing to free, when no check
 * could run: nothing listens there, the first TLS handshake failed, or it was interrupted.
 */
bool validate_run(const ValidationSpec *spec, Validation *validation, Error *error);
void validate_free(Validation *validation);

/* Appends a line for each check, or only for those that failed, and one that sums up. */
void validate_write_text(const Validation *validation, bool only_failures, Buffer *out);

/* Adds a suite with a case for each check. */
void validate_add_to_junit(const Validation *validation, Junit *junit);

/* A new {"passed", "checks": [{"name", "passed", "detail"}]}. */
json_t *validate_to_json(const Validation *validation);
