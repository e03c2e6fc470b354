/* What a run cost the server: CPU time and peak memory over exactly the measured window. */
#pragma once

#include <sys/types.h>

#include "bench/cost/gauge.h"
#include "load/run.h"

typedef struct Meter Meter;

/* NULL, with the cause, when there is no such process or cgroup. */
Meter *meter_open_process(pid_t pid, Error *error);
Meter *meter_open_cgroup(const char *folder, Error *error);

/* Takes over the gauge. NULL for NULL. */
Meter *meter_open(Gauge *gauge);

/* Harmless on NULL. */
void meter_close(Meter *meter);

/* Takes the readings, also for each interval. A meter serves one run after another. */
RunObserver meter_observer(Meter *meter);

/* Sets `result->server` from the run that just ended. */
void meter_report(Meter *meter, Result *result);
