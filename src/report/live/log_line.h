/*
 * A request as one line of JSON, with the keys that it would have in a result's `slowest`. It is
 * written by hand, since a tree for each line would cost more than the request did.
 */
#pragma once

#include "base/buffer.h"
#include "result/specimens.h"

typedef struct LogLineMaker LogLineMaker;

/* It copies the names. */
LogLineMaker *log_line_maker_new(const char *const *entry_names, unsigned entry_count);
void log_line_maker_free(LogLineMaker *maker);

void log_line_append(LogLineMaker *maker, Buffer *out, const RequestFacts *facts,
                     int64_t start_unix_ns);
