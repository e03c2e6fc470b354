/* A result in the layout of wrk, or of wrk2 for a paced run, for scripts that read those. */
#pragma once

#include "report/text/text.h"

/* `planned_ns` is the duration that was asked for, or 0. The style's colour and gates are unused.
 */
void wrk_report(Buffer *out, const Result *result, int64_t planned_ns, const TextStyle *style);
