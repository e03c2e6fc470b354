/* Quantities as people type and read them. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#define NS_PER_US INT64_C(1000)
#define NS_PER_MS INT64_C(1000000)
#define NS_PER_S INT64_C(1000000000)

/* Each parser takes a whole string with no sign, and gives false for anything else. */
bool units_parse_count(const char *text, double *count);   /* 50, 0.5, 50k, 1.5M */
bool units_parse_size(const char *text, uint64_t *bytes);  /* 100, 10k, 10KiB, 1.5MiB, 1GB */
bool units_parse_time(const char *text, int64_t *time_ns); /* 2 (seconds), 50us, 1.5ms, 1h30m */
bool units_parse_share(const char *text, double *share);   /* 0.01, 1% */

/* Returned by value, so that `units_time(x).text` can stand in a printf call. */
typedef struct {
    char text[40];
} Figure;

Figure units_time(double time_us); /* "7 us", "1.25 ms", "10.0 s", "2.50 h" */
Figure units_count(double count);  /* "1,234,567"; below 100, fractions too: "0.5" */
Figure units_size(double bytes);   /* "512 B", "1.21 MiB" */
Figure
units_share(double share); /* "0%", "0.002%", "99.95%", "100%": never rounded to either end */
