/* Moments in time, as people type them and as logs record them. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

typedef struct {
    int64_t seconds; /* since 1970 */
    int64_t fraction_ns;
    bool has_fraction; /* it was written with one, even if that is .000 */
} Instant;

/* Unix seconds, or RFC 3339 with a zone. Either may have a fraction. */
bool instant_parse(const char *text, Instant *instant);

/* As in an access log: 10/Oct/2000:13:55:36 -0700. Without a zone it is taken for UTC. */
bool instant_parse_common_log(const char *text, Instant *instant);

/* Writes a time from 1970 on as RFC 3339, to the microsecond: 2030-01-31T12:00:00.000000Z. */
enum { INSTANT_TEXT_BYTES = 27 };
typedef struct {
    char text[INSTANT_TEXT_BYTES + 1];
} InstantText;
InstantText instant_text(int64_t unix_ns);

/* False for one that is before 1970, or too far off to be counted in nanoseconds. */
bool instant_to_unix_ns(Instant instant, int64_t *unix_ns);
