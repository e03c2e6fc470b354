/*
 * Requests that are sent beside the measured load. They take a stretch of the source's sequence for
 * themselves, so no number or row is used twice, and the load's own rotation has no holes that
 * could change its mix.
 */
#pragma once

#include "proto/request.h"
#include "request/feed.h"

/* Sets the next `count` requests aside, and gives the first one's ordinal. Not for a script. */
uint64_t source_reserve(Source *source, uint64_t count);

/* Makes one of them, with `storage` as for feed_next. False if the feed has failed at it. */
bool feed_make_reserved(Feed *feed, uint64_t ordinal, Request *request, Buffer *storage);
