/* One request and its response, for --debug. */
#pragma once

#include "request/source.h"

/* `result` is that of the run which sent the one request. */
void debug_report(Buffer *out, const Result *result, const Transcript *transcript, bool colour);
