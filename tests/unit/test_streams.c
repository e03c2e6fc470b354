/* The engine's streams, on a clock that the test sets. */
#include <stdlib.h>

#include "base/memory.h"
#include "load/streams.h"
#include "request/stream/reader.h"
#include "unit.h"

#define TOKEN "data: {\"choices\":[{\"text\":\"a\"}]}\n\n"
#define COMMENT ": ping\n\n"

/* The window runs from second 100 to second 110. */
typedef struct {
    Plan plan;
    Flights flights;
    Ledger ledger;
    Streams streams;
    Timing timing;
    int64_t read_delay_ns,
        absence_ns; /* before each read: since its last byte, and our last look */
} Rig;

static Rig *rig_new(bool is_llm, int64_t hold_s)
{
    Rig *rig = memory_new(1, sizeof *rig);
    rig->plan = (Plan){.closed = true, .timeout_ns = 30 * NS_PER_S, .hold_ns = hold_s * NS_PER_S};
    flights_init(&rig->flights, &rig->plan);
    rig->ledger.page = rig->ledger.pages;
    rig->ledger.end_ns = 10 * NS_PER_S;
    rig->streams = (Streams){.plan = &rig->plan,
                             .flights = &rig->flights,
                             .ledger = &rig->ledger,
                             .is_llm = is_llm,
                             .window_start_ns = 100 * NS_PER_S,
                             .grace_ns = 30 * NS_PER_S};
    list_init(&rig->streams.open);
    return rig;
}

static void rig_free(Rig *rig)
{
    for (Flight *flight; (flight = flights_first(&rig->flights.timed));) {
        list_init(&flight->exchange.node);
        flights_end(&rig->flights, flight, ENDING_SHED, flight->end_ns);
        streams_close(&rig->streams, flight, &(Sample){.ending = ENDING_SHED});
    }
    flights_free(&rig->flights);
    ledger_free(&rig->ledger);
    free(rig);
}

static Flight *open_stream(Rig *rig, int64_t due_s, int64_t head_s)
{
    Flight *flight = flights_add(&rig->flights);
    flight->state = FLIGHT_ON_WIRE;
    flight->due_ns = flight->sent_ns = due_s * NS_PER_S;
    flight->is_measured = flight->due_ns >= rig->streams.window_start_ns;
    flight->exchange.status = 200;
    assert_true(streams_take_field(&rig->streams, flight, SPAN("Content-Type"),
                                   SPAN("text/event-stream"), head_s * NS_PER_S));
    return flight;
}

static void hear(Rig *rig, Flight *flight, const char *text, int64_t at_s)
{
    stream_reader_take(flight->reply.stream, span_of(text));
    rig->timing.now_ns = at_s * NS_PER_S + rig->read_delay_ns;
    rig->timing.looked_ns = rig->timing.now_ns - rig->absence_ns;
    streams_note_bytes(&rig->streams, flight, at_s * NS_PER_S, &rig->timing);
}

static void assert_next_to_end(Rig *rig, const Flight *flight, int64_t at_s)
{
    assert_int_equal(streams_next_due_ns(&rig->streams), at_s * NS_PER_S);
    assert_ptr_equal(streams_first_due(&rig->streams, at_s * NS_PER_S), flight);
}

TEST(after_the_run_only_tokens_keep_an_answer_going)
{
    Rig *rig = rig_new(true, 0);
    Flight *lively = open_stream(rig, 101, 101), *stalled = open_stream(rig, 102, 102);
    hear(rig, stalled, TOKEN, 103);
    hear(rig, lively, TOKEN, 120);
    hear(rig, stalled, COMMENT, 125);
    assert_next_to_end(rig, stalled, 140);
    hear(rig, stalled, TOKEN, 130);
    assert_next_to_end(rig, lively, 150);
    rig_free(rig);
}

TEST(an_endless_answer_meets_a_limit)
{
    Rig *rig = rig_new(true, 0);
    Flight *flight = open_stream(rig, 101, 101);
    int64_t at_s = 110;
    for (; !streams_cut_if_due(&rig->streams, flight, at_s * NS_PER_S); at_s += 10)
        hear(rig, flight, TOKEN, at_s);
    assert_int_equal(at_s, 110 + 600 + 30);
    assert_string_equal(flight->reply.stream->fault_words,
                        "it was still going 10 minutes after the run's end");
    rig_free(rig);
}

TEST(a_closed_loop_holds_no_stream_of_the_warmup_into_the_window)
{
    Rig *rig = rig_new(false, 60);
    Flight *early = open_stream(rig, 95, 95);
    assert_next_to_end(rig, early, 100);
    rig_free(rig);

    rig = rig_new(false, 60);
    Flight *measured = open_stream(rig, 100, 101);
    assert_next_to_end(rig, measured, 161);
    Flight *slow_to_open = open_stream(rig, 99, 102);
    assert_next_to_end(rig, slow_to_open, 100);
    rig_free(rig);
}

static uint64_t late_events(int64_t read_delay_ms, int64_t absence_ms)
{
    Rig *rig = rig_new(true, 0);
    rig->read_delay_ns = read_delay_ms * NS_PER_MS;
    rig->absence_ns = absence_ms * NS_PER_MS;
    Flight *flight = open_stream(rig, 101, 101);
    hear(rig, flight, TOKEN, 102);
    hear(rig, flight, TOKEN TOKEN, 103);
    hear(rig, flight, TOKEN, 103);
    StreamCounts counts = rig->ledger.page->tally.stream;
    rig_free(rig);
    assert_int_equal(counts.shared_events, 2);
    return counts.late_events;
}

TEST(events_that_share_a_late_read_are_the_generators_doing)
{
    assert_int_equal(late_events(0, 0), 0);
    assert_int_equal(late_events(50, 50), 0);
    assert_int_equal(late_events(200, 0), 2);
    assert_int_equal(late_events(0, 900), 2);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(events_that_share_a_late_read_are_the_generators_doing),
        cmocka_unit_test(after_the_run_only_tokens_keep_an_answer_going),
        cmocka_unit_test(an_endless_answer_meets_a_limit),
        cmocka_unit_test(a_closed_loop_holds_no_stream_of_the_warmup_into_the_window)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
