/* `find`'s loop: it runs the steps that the search proposes, and lets the server recover between.
 */
#pragma once

#include "load/run.h"
#include "report/find.h"

/* Each interval is a chance to end a step that is lost. */
enum { FINDER_INTERVALS_IN_STEP = 8 };

typedef struct {
    const Plan *plan; /* of a step, but for its rate */
    const Gates *gates;
    SearchSettings settings;
    Platform *platform; /* for its clock and its interrupt */

    void *self;
    /* One whole run, or NULL if the generator could not run. The observer may be NULL. */
    Result *(*run)(void *self, const Plan *plan, const RunObserver *observer);
    bool (*has_failed)(void *self);                           /* a started server or a script has */
    void (*step_ended)(void *self, const FindReport *report); /* optional */
} FinderSpec;

/* Fills a zeroed report. If it has a `stopped_because`, it may have no steps. */
void finder_search(const FinderSpec *spec, FindReport *report);

void finder_free_report(FindReport *report);
