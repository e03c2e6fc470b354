/* What wrk calls Req/Sec, for its layout and for a script's done(). */
#pragma once

#include "result/result.h"

/* Records one thread's mean responses a second for each of the run's intervals. */
void thread_rate_record(Histogram *rates, const Result *result);
