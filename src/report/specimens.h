/* Words for a result's single requests. */
#pragma once

#include "base/buffer.h"
#include "result/result.h"

/* When it was due, to the millisecond: "1.234 s". */
Figure specimen_time(const Specimen *specimen);

/* Appends what became of it, such as "200", "503, unexpected status" or "never sent". */
void specimen_describe(Buffer *out, const Specimen *specimen);
