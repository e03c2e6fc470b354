/* Gates as JUnit XML, which CI systems show as tests: a suite for each subject, a case for each
 * check. */
#pragma once

#include "analysis/gate.h"
#include "base/buffer.h"

/* How every document begins. */
#define JUNIT_OPENING "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<testsuites name=\"tactus\""

/* All zeros is empty. */
typedef struct {
    Buffer suites;
    unsigned tests, failures, errors;
} Junit;

/*
 * Adds a suite. `result` may be NULL; if not, it gives the time, the tags and the verdict, and a
 * name in place of a NULL `name`. A suite without checks gets one case that passes, "completed",
 * because some CI systems fail a file that has no test.
 */
void junit_add(Junit *junit, const char *name, const GateReport *checks, const Result *result);

/* Adds a suite whose one case is an error: the command could not do its work. */
void junit_add_error(Junit *junit, const char *name, const char *message);

void junit_write(const Junit *junit, Buffer *out);
void junit_free(Junit *junit);
