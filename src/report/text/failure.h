/* One failure, as a file of --save-failures. */
#pragma once

#include "base/buffer.h"
#include "result/result.h"

/* Call it once for each, before source_finish. */
void failure_report(Buffer *out, const Result *result, const Specimen *failure);
