/*
 * One origin's streamed responses: it times their events into the ledger, and says when one is to
 * be ended. Times are on the transport's clock.
 *
 * A stream that the server does not end is ended by us: --hold after its head came, or some time
 * after the window's end. It is then ok if nothing was wrong with it so far. A model's answer is
 * meant to end: we wait for as long as its tokens come, and one that we cut off is not ok.
 */
#pragma once

#include "load/flights.h"
#include "load/ledger.h"
#include "load/timing.h"

typedef struct {
    const Plan *plan;
    Flights *flights;
    Ledger *ledger;
    bool is_llm;
    bool is_stopping;        /* the run has been cut short; the owner sets it */
    int64_t window_start_ns; /* the owner sets it */
    int64_t grace_ns;        /* how long a stream may go on after the window's end, at least */
    int64_t longest_ns;      /* of those that their server ended */
    uint64_t ending_entries; /* a bit for each entry that has had such a stream */
    ListNode open;           /* in the order in which they are to be ended */
} Streams;

void streams_init(Streams *streams, const Plan *plan, Flights *flights, Ledger *ledger);

/* Hears of a response's field. True if that makes the response a stream. */
bool streams_take_field(Streams *streams, Flight *flight, Span name, Span value, int64_t now_ns);

/*
 * Call after each reply_body of a stream. It times the events that those bytes ended, and starts
 * the timeout again.
 */
void streams_note_bytes(Streams *streams, Flight *flight, int64_t arrival_ns, const Timing *timing);

/* When a stream is next to be ended, or NEVER_NS. */
int64_t streams_next_due_ns(const Streams *streams);

/* A flight whose stream is to be ended by now, or NULL. It is given until it has ended. */
Flight *streams_first_due(Streams *streams, int64_t now_ns);

/* False if the flight has no stream that is due. Else the caller ends it, as a whole response. */
bool streams_cut_if_due(Streams *streams, Flight *flight, int64_t now_ns);

/* When the server began to answer an ended flight: at a stream's head, or else at the end. */
int64_t streams_answered_ns(const Flight *flight);

/* Whether streams_judge wants calling for this flight. */
static inline bool streams_concern(const Streams *streams, const Flight *flight)
{
    return flight->reply.stream || streams->is_llm;
}

/* Completes the judgement of a whole response, for which reply_end gave this cause. */
Cause streams_judge(Streams *streams, Flight *flight, Cause cause);

/* Records a flight's stream with its final outcome, frees it, and adds it to the sample. */
void streams_close(Streams *streams, Flight *flight, Sample *sample);
