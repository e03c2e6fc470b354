/* What a user remembers, for the files that make their requests and read their replies. */
#pragma once

#include "request/client/jar.h"
#include "request/state.h"
#include "request/user.h"

struct User {
    const Item *item;      /* the step last given, or NULL between passes */
    uint64_t ordinal;      /* of the user; without journeys, of their one request */
    uint64_t random_state; /* their own stream, so that a seed fixes all that they do */
    Jar jar;
    uint32_t jar_at, jar_bytes; /* the part of the request's head that came from the jar */
    uint32_t row;               /* of --data */
    uint32_t repeats_left;      /* after the sending that is under way */
    uint8_t journey;
    bool has_completed; /* their latest pass */
    bool is_returning;  /* this pass leaves out the steps that are taken once */
    Span values[];      /* the journey's variables, each owned; `data` is NULL if not set */
};

void user_set_value(User *user, unsigned variable, Span value);

/* Adds the user's variables to what a quotation from a server must hide. */
void user_add_secrets(const Feed *feed, const User *user, Secrets *secrets);
