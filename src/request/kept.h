/*
 * A failed request and what came of its response, for --save-failures. The worker only copies the
 * bytes. They are decoded and masked after the run, which then cannot be held up by that.
 */
#pragma once

#include "request/feed.h"
#include "request/shown.h"

/* Of each body, and of a response's head. */
enum { KEPT_MAX_BYTES = 16 * 1024 };

typedef struct KeptExchange KeptExchange;
struct GrpcCall;

/*
 * Call once the request has ended, while its user is still there. `reply` has bytes of this request
 * only if `has_response`. The feed owns it, and so frees it at source_finish. NULL without
 * --save-failures.
 */
KeptExchange *kept_new(Feed *feed, const Request *request, const Reply *reply, bool has_response,
                       bool is_whole, unsigned status);

/* Frees one before that. Harmless on NULL. */
void kept_free(KeptExchange *kept);
void kept_free_all(Feed *feed);

/* What may be shown of it. Call it once. */
const Transcript *kept_show(KeptExchange *kept);

/* Adds the credentials in a gRPC request's messages, which have names only once decoded. */
void kept_add_call_secrets(const struct GrpcCall *call, Span messages, Secrets *secrets);

/* The line of --data's file that the request was filled from, or 0. */
unsigned kept_data_line(const KeptExchange *kept);
