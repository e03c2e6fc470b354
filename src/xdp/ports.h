/* Local ports that the kernel gives to none of its own connections. */
#pragma once

#include <stdint.h>

#include "base/error.h"

/* Each thread has `each` of them in a row, and the first thread's begin at `first`. */
typedef struct {
    uint32_t first, each;
} PortShares;

/* Divides the longest run of such ports, from 1,024 up. */
bool ports_share(uint32_t threads, PortShares *shares, Error *error);
