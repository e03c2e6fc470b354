/* --prometheus, --tag, --abort-on and --title, from their texts to a run's observers and result. */
#pragma once

#include "cli/options/run_options.h"
#include "report/live/exporter.h"
#include "run/aborter.h"

/* All zeros is nothing to close. */
typedef struct {
    json_t *tags;
    AbortRule *rules;
    size_t rule_count;
    Address address; /* of the exporter */
    Exporter *exporter;
} Monitor;

/* Checks the options. It opens nothing, so a failure is the input's. */
bool monitor_read(Monitor *monitor, const RunOptions *options, Error *error);

/* Starts to serve /metrics, if that was asked for, and says where. */
bool monitor_start(Monitor *monitor, const RunOptions *options, const char *url, Error *error);

/* Hears of one run after another. */
RunObserver monitor_observer(Monitor *monitor);

/* Gives a result its tags and title. */
void monitor_label(const Monitor *monitor, const RunOptions *options, Result *result);

/* Replaces a result's title by that of --title, if it was given. */
void monitor_retitle(const RunOptions *options, Result *result);

/* Waits for a regular scraper to take the final figures, unless a signal comes, and frees. */
void monitor_close(Monitor *monitor, const RunOptions *options);
