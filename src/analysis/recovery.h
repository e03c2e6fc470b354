/*
 * How long after a spike the server was itself again. A spike is a stage that the load rose to, or
 * began with, and that a stage with a lower top rate follows. The server has recovered once the
 * requests that fall due are ok, and about as quick as they were before the spike.
 */
#pragma once

#include "base/buffer.h"
#include "result/result.h"

/*
 * From the end of the stage in this place. INFINITY if the server had not recovered when the load
 * rose again or the run ended. NAN if the stage is no spike, or neither a request nor a pause
 * followed it. The stages must have been judged.
 */
double recovery_measure_us(const Result *run, unsigned place);

/* A stage's own, or the longest of a run's stages; NAN if there is none. */
double recovery_longest_us(const Result *result);

/* Appends a sentence on each spike, each after a space. */
void recovery_describe(Buffer *out, const Result *run);
