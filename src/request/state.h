/* The insides of a source and its feeds, for this folder alone. */
#pragma once

#include <stdatomic.h>

#include "base/list.h"
#include "request/check/findings.h"
#include "request/lua/script.h"
#include "request/rotation.h"
#include "request/transcript.h"

enum { CACHE_LINE_BYTES = 64 };

struct Source {
    Catalog catalog;
    Rotation rotation;
    struct Replay *replay;
    SourceTraits traits;
    char method[64];
    Recording transcript;
    Buffer script_file;
    ScriptInput script_input; /* all zeros without a script */
    Script *script;           /* the main state, for one run */
    Feed *feeds;              /* of this run, newest first */

    /* The one thing that threads write to, with a cache line to itself. */
    char before[CACHE_LINE_BYTES];
    _Atomic uint64_t next_ordinal;
    char after[CACHE_LINE_BYTES];
};

struct Feed {
    Source *source;
    Feed *older;
    const Request *fixed;  /* the one request, if there is only one */
    Recording *transcript; /* while this feed has it to fill */
    uint64_t unsent;       /* how many it has shared out */
    bool judges_more;      /* some request has a check of its body, or a lookup */
    bool keeps_fields;     /* some lookup is in the head */
    bool has_explained[CAUSE_COUNT];
    bool has_detail; /* on the latest reply that was not ok */

    TraceIdMaker trace_ids;
    bool keeps_failures;
    ListNode kept; /* see kept.h */

    Script *script;
    Request *batch; /* the requests in the script's latest string */
    uint32_t batch_count, batch_next, batch_room;
    bool calls_response, calls_delay, has_failed;

    bool makes_calls;               /* some request is a gRPC call */
    Buffer grpc_json, grpc_scratch; /* for decoding a reply */

    Buffer draft; /* a head that is being rewritten, or a gRPC call that is being encoded */
    FindingsScratch findings_scratch;
    Error detail, failure;
};

/* Names the method of this head as the source's. */
void source_set_method(Source *source, Span head);

void feed_free(Feed *feed);

/* The next number in this process: of a request or, with journeys, of a user. */
static inline uint64_t feed_take_ordinal(Feed *feed)
{
    return atomic_fetch_add_explicit(&feed->source->next_ordinal, 1, memory_order_relaxed);
}

/*
 * Makes the draft the request's head, at the start of `storage`. A body that was there moves too.
 */
void feed_adopt_draft(Feed *feed, Request *request, Buffer *storage);

/* The last step in making a request, if `makes_calls`: a gRPC call's JSON becomes protobuf. */
bool feed_encode_call(Feed *feed, Request *request, Buffer *storage, Error *error);

/* Likewise, but a body that does not fit is the feed's failure. */
bool feed_encode_call_or_halt(Feed *feed, Request *request, Buffer *storage);

/* Puts the entry's name before the detail, which feed_reply_detail then gives. */
void feed_name_detail(Feed *feed, unsigned entry);

/* The parts of feed_new and feed_next that are for a script. */
bool feed_start_script(Feed *feed, const AddressList *addresses, Error *error);
bool feed_next_from_script(Feed *feed, Request *request, Buffer *storage);

/* Refuses a delay() in a paced run. */
bool feed_check_delay(const Source *source, Script *script, Error *error);
