/* Between a user's jar and their requests. Each does nothing for a step that keeps no cookies. */
#pragma once

#include "request/client/user_state.h"

/* Adds the jar's cookies to the request's head, which then lies in `storage`. */
void cookies_send(Feed *feed, User *user, Request *request, Buffer *storage);

/* Takes them out again, so that the next hop of a redirect can get its own. */
void cookies_withdraw(User *user, Request *request, Buffer *storage);

/* Takes each Set-Cookie among the fields of the response to `request`. */
void cookies_receive(const Feed *feed, User *user, const Request *request, Span fields);

/* The user's cookie of this name for the request's host; `data` is NULL without one. */
Span cookies_find(const Feed *feed, const User *user, const Request *request, Span name);
