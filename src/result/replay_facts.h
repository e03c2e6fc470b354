/* What became of the lines of a replayed log. It is the same in every shard of a run. */
#pragma once

#include "base/buffer.h"

/* Why a line was not replayed. X(constant, key in the result, words that follow a count) */
/* clang-format off */
#define SKIP_REASONS(X)                                                                            \
    X(SKIP_UNREADABLE, "unreadable", "with no readable request")                                   \
    X(SKIP_METHOD, "method", "with a method outside --replay-methods")                             \
    X(SKIP_OTHER_HOST, "other_host", "for another host")                                           \
    X(SKIP_UPGRADE, "upgrade", "that opened a WebSocket")                                          \
    X(SKIP_CACHED, "cached", "from the browser's cache")                                           \
    X(SKIP_CREDENTIAL, "credential", "with a credential in the path or body")                      \
    X(SKIP_NO_BODY, "no_body", "whose body was not recorded")                                      \
    X(SKIP_TOO_LONG, "too_long", "over 1 MiB")                                                     \
    X(SKIP_OUT_OF_ORDER, "out_of_order", "too far out of order")
/* clang-format on */

typedef enum {
#define X(constant, key, words) constant,
    SKIP_REASONS(X)
#undef X
        SKIP_REASON_COUNT,
    SKIP_NONE = SKIP_REASON_COUNT,
} SkipReason;

/* All zeros is a run without --replay. */
typedef struct {
    char format[8];    /* "log", "caddy" or "har" */
    char host[256];    /* the recorded host that was replayed, printable; empty for all */
    uint64_t lines;    /* that were read, blank ones aside; of a HAR file, entries */
    uint64_t requests; /* in the window, in all shards together */
    uint64_t stripped; /* lines whose URL lost a credential */
    uint64_t skipped[SKIP_REASON_COUNT];
    double speed;
    double peak_rate; /* a second, during the busiest second of the log */
} ReplayFacts;

uint64_t replay_facts_skipped(const ReplayFacts *facts);

/* Such as "3 with no readable request, 1 for another host". For free(). */
char *replay_facts_skipped_words(const ReplayFacts *facts);

/* Appends all of them as a report gives them. */
void replay_facts_describe(Buffer *out, const ReplayFacts *facts);
