/* Which shard this process is, from the variables of the scheduler that started it. */
#pragma once

#include <stdint.h>

#include "base/error.h"

/* Sets `*index`, and `*count` if that is 0. The error names the variables that are wanting. */
bool scheduler_find_shard(uint64_t *index, uint64_t *count, Error *error);
