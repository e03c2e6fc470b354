/* The values of a run's options that are more than a quantity. Each suits Option.parse. */
#pragma once

#include "cli/options/run_options.h"

bool run_value_rate(void *rate, const char *text, Error *error);         /* 50k, 600/m, 100:5k */
bool run_value_shard(void *shard, const char *text, Error *error);       /* 0/4, auto, auto/4 */
bool run_value_instant(void *unix_ns, const char *text, Error *error);   /* Unix time, RFC 3339 */
bool run_value_log_filter(void *filter, const char *text, Error *error); /* failed, slower=1s */
bool run_value_seed(void *seed, const char *text, Error *error);
bool run_value_json(void *format, const char *text,
                    Error *error); /* json is each --format's second word */

/*
 * Splits a command into words at blanks. Quotes and backslashes work as in a shell, and nothing is
 * expanded. Gives the words, then NULL, in one block for free(); or NULL with an error.
 */
char **run_value_words(const char *command, Error *error);
