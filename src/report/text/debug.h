/* One request and its response, or one user's journey, for --debug. */
#pragma once

#include "request/source.h"

/* `result` is that of the run which sent them. */
void debug_report(Buffer *out, const Result *result, const Transcript *transcript, bool colour);

/* Whether that run sent something, and all of it was ok. */
bool debug_was_ok(const Result *result);
