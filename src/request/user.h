/*
 * One user's way through a journey: what they send next, and what they remember. The engine decides
 * when. A user belongs to one feed, and has one request under way at a time.
 *
 * A mix that names several hosts has users too, whose journey is the one request that the rotation
 * gives them: the engine must know a request's origin before it can choose a connection.
 */
#pragma once

#include "request/feed.h"

typedef struct User User;

/* What a user does next. */
typedef struct {
    bool is_over;     /* the journey is complete, and the rest is not set */
    uint8_t origin;   /* its place in the source's origins */
    uint16_t entry;   /* its row in the result */
    int64_t think_ns; /* the wait before it */
} UserStep;

/* A user with the next of the weighted journeys, the next row of data, and no cookies. */
User *user_new(Feed *feed);
void user_free(Feed *feed, User *user);

/* Their journey's place among the source's. */
unsigned user_journey(const User *user);

/*
 * Starts a pass through the journey. A later pass keeps the cookies and variables and leaves out
 * the `@once` steps, unless the pass before did not complete: then the user starts afresh. A pass
 * always has a step.
 */
UserStep user_begin(Feed *feed, User *user);

/*
 * Makes the request of the step last given, as feed_next does. The caller sets `Reply.user`. A
 * cause says that it cannot be made, as when a value is missing; feed_reply_detail has the words.
 */
Cause user_make(Feed *feed, User *user, Request *request, Buffer *storage);

/*
 * Adds `count` journeys that never began to `by_journey` by weight, and to the rows of their first
 * steps in `by_entry`. They use up no row of data.
 */
void user_share_unsent(Feed *feed, uint64_t count, uint64_t *by_journey, uint64_t *by_entry);

/* Moves on from a step whose reply was ok. */
UserStep user_advance(Feed *feed, User *user);
