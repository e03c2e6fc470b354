/* This machine, with the packet engine in place of the kernel's sockets. */
#pragma once

#include "load/platform.h"

/* Whether a run to this destination could use it. A name that does not resolve is left to the run.
 */
bool packet_platform_check(const Destination *destination, Error *error);

/* For one run. It attaches to the interface when that has chosen its threads, until it is freed. */
Platform *packet_platform_new(const Destination *destination);

/* Harmless on NULL. */
void packet_platform_free(Platform *platform);
