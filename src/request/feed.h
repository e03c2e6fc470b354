/*
 * One thread's side of a source: it makes the requests and checks the replies. Nothing here locks.
 */
#pragma once

#include "net/address.h"
#include "proto/request.h"
#include "request/check/grpc.h"
#include "request/source.h"

typedef struct Feed Feed;

/*
 * Call for each thread in turn, before any runs: it calls a script's setup() and init().
 * `addresses` is where the run would connect. The source owns the feed.
 */
Feed *feed_new(Source *source, const AddressList *addresses, Error *error);

/*
 * Makes the next request. Bytes that differ from one request to the next go in `storage`, which is
 * this request's alone until it has an outcome, and keeps its memory for a later one.
 * False when the feed has halted.
 */
bool feed_next(Feed *feed, Request *request, Buffer *storage);

/*
 * Gives a request that has just been made a new trace id, in place of any traceparent that it has.
 * `user` is whose it is, or NULL.
 */
struct User;
void feed_trace(Feed *feed, struct User *user, Request *request, Buffer *storage);

/*
 * Shares `count` requests that will never be sent among the entries, as the rotation would, into
 * `by_entry[entry_count]`. They use up no sequence number or row of data.
 */
void feed_share_unsent(Feed *feed, uint64_t count, uint64_t *by_entry);

/* Whether the script has stopped this thread, or the feed has failed. */
bool feed_has_halted(const Feed *feed);

/* Ends the whole run, for a reason that the feed itself cannot see. */
void feed_fail(Feed *feed, const char *why);

/* Why it failed, with file and line, which ends the whole run; or NULL. */
const char *feed_failure(const Feed *feed);

/* How long the script wants a connection to rest before its next request. */
int64_t feed_delay_ns(Feed *feed);

/* Where the script has sent this thread, or NULL. */
const Address *feed_address(const Feed *feed);

/* The time spent in the script's functions for requests and responses, so far. */
int64_t feed_script_ns(const Feed *feed);

/*
 * The check of one response as it streams. Starts as all zeros, and serves one request after
 * another. The engine sets `user`, and zeroes `redirects` and `was_sent`, once for each request,
 * before its first send.
 */
typedef struct {
    uint64_t body_bytes;
    uint64_t mismatch_at;        /* 1 + the offset of the first wrong byte, or 0 */
    size_t matched_bytes;        /* of the text that the body must contain */
    struct ReplyNotes *notes;    /* what cookies, lookups, a script or a cause's detail will need */
    struct User *user;           /* whose request it is, or NULL */
    struct StreamReader *stream; /* set by the engine once the head shows a stream; else NULL */
    uint8_t redirects;           /* how many this request has followed */
    bool was_sent;               /* reply_begin has been called for this request */
    GrpcOutcome grpc;
} Reply;

/* Forgets any earlier response, but not `user` or `redirects`. Call before each send. */
void reply_begin(Reply *reply);
void reply_field(Feed *feed, Reply *reply, Span name, Span value);
void reply_body(Feed *feed, Reply *reply, const Request *request, Span bytes);

/* All that the server sends, as it comes. `reply` is NULL unless the bytes can only be its own. */
void reply_wire(Feed *feed, Reply *reply, Span bytes);

/*
 * Call on a whole response if the source's traits say `follows`. True means that `*request` is now
 * the redirect's next hop, with its origin, and goes out with the same reply; `storage` is the one
 * that the request was made in. After false, call reply_end.
 */
bool reply_redirect(Feed *feed, Reply *reply, Request *request, Buffer *storage, unsigned status);

/*
 * Judges a whole response, and hands it to the script: CAUSE_NONE, or why it is a bad response.
 * The reply's user gets its cookies and captures. A status of 0 is a WebSocket message. `encoded`
 * says that the body is compressed.
 */
Cause reply_end(Feed *feed, Reply *reply, const Request *request, unsigned status, bool encoded);

void reply_free(Reply *reply);

/*
 * Words on the cause that reply_end or user_make has just given. NULL if there is nothing to add,
 * or if this feed has explained such a reply before.
 */
const char *feed_reply_detail(const Feed *feed);
