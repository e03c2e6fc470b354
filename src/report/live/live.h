/* Views of a run while it goes on: progress lines or the dashboard, and the time series. */
#pragma once

#include "base/draft.h"
#include "load/run.h"

typedef enum { LIVE_QUIET, LIVE_LINES, LIVE_DASHBOARD } LiveStyle;

typedef struct {
    LiveStyle style; /* drawn on standard error */
    int64_t refresh_ns;
    int64_t warmup_ns;       /* to tell warming up from waiting for the start */
    const char *url;         /* printable */
    const Draft *timeseries; /* where its rows go; NULL for none */
    bool timeseries_histogram;
    const json_t *tags; /* for its rows; may be NULL */
} LiveSettings;

typedef struct Live Live;

/* NULL, with an error that names the file, if the time series cannot be started. */
Live *live_open(const LiveSettings *settings, Error *error);

/* For one run. It never blocks, however slow the terminal or the reader. A closed pipe ends it. */
RunObserver live_observer(Live *live);

/* Restores the terminal, finishes the time series and frees. False if rows could not be written. */
bool live_close(Live *live, Error *error);

/* Restores the terminal, if a dashboard has it. Safe in a signal handler, for an exit at once. */
void live_restore_terminal(void);
