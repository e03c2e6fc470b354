/* What the threads of a run tell each other. All but the atomics is set before they start. */
#pragma once

#include <stdatomic.h>

#include "load/platform.h"

typedef struct {
    Platform *platform;
    _Atomic uint32_t ready_count; /* workers whose pool is ready */
    atomic_bool any_came_up;
    _Atomic int64_t window_start_ns;       /* 0 until it is known */
    _Atomic int64_t stop_ns;               /* when the run was cut short; 0 if it was not */
    _Alignas(64) _Atomic uint64_t claimed; /* of the requests that -n asks a closed loop for */
    _Alignas(64) _Atomic int64_t last_answer_ns; /* for silences.h */
} Control;

/* Cuts the run short now, unless it has been. Safe from any thread. */
static inline void control_stop(Control *control)
{
    int64_t none = 0;
    Platform *platform = control->platform;
    if (atomic_compare_exchange_strong(&control->stop_ns, &none, platform->now_ns(platform)))
        platform->notify(platform);
}
