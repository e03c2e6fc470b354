/* What a response must be, and the check of a body as it streams. */
#pragma once

#include "request/check/lookup.h"
#include "request/feed.h"

/* All zeros expects nothing of its own. */
typedef struct {
    uint64_t statuses[STATUS_LIMIT / 64 + 1]; /* a bit for each */
    bool has_statuses;
    uint32_t grpc_codes;  /* a bit for each of gRPC's statuses that is named */
    bool names_plain_200; /* as a number or as OK; NOT_FOUND allows a 200 only to a gRPC call */
    bool echo, has_body;
    Buffer body;
    Buffer needle;    /* what the body must contain, unless empty */
    uint32_t *border; /* for each prefix of the needle, the longest that both begins and ends it */
    Lookups lookups;  /* the checks of JSON and headers, and the captures */
} Expectation;

/* Adds a list such as "200,3xx,400-404", or of gRPC's statuses, such as "OK,NOT_FOUND". */
bool expect_statuses(Expectation *expectation, Span list, Error *error);

bool expect_contains(Expectation *expectation, Span needle, Error *error);

void expect_free(Expectation *expectation);

static inline bool expect_allows_status(const Expectation *expectation, unsigned status)
{
    return status < STATUS_LIMIT && (expectation->statuses[status / 64] >> (status % 64) & 1);
}

static inline bool expect_checks_body(const Expectation *expectation)
{
    return expectation->echo || expectation->has_body || expectation->needle.length;
}

/* Checks the bytes that follow the reply's first `body_bytes`. `sent` is the request's body. */
void expect_take(const Expectation *expectation, Reply *reply, Span sent, Span bytes);

/* Whether the whole body was right. If not, and `why` is not NULL, it says what was wrong. */
bool expect_was_met(const Expectation *expectation, const Reply *reply, Span sent, Error *why);
