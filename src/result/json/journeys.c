#include "result/json/journeys.h"

#include "base/memory.h"

enum { MAX_JOURNEYS = 256 };

static json_t *add_ends(json_t *object, uint64_t scheduled, const uint64_t *ends)
{
    json_object_set_new(object, "scheduled", json_of_count(scheduled));
    for (JourneyEnd end = 0; end < JOURNEY_END_COUNT; end++)
        json_object_set_new(object, JOURNEY_END_KEYS[end], json_of_count(ends[end]));
    return object;
}

json_t *json_of_journey_ends(const Stretch *stretch)
{
    return add_ends(json_object(), stretch->journeys_due, stretch->journey_ends);
}

static json_t *add_tally(json_t *object, const JourneyTally *tally, uint64_t scheduled)
{
    add_ends(object, scheduled, tally->ends);
    json_object_set_new(object, "error_rate", json_of_figure(journey_tally_error_rate(tally)));
    json_object_set_new(object, "journey_us", json_of_summary(&tally->completed));
    return object;
}

static json_t *row_of(const JourneyRow *row)
{
    const JourneyTally *tally = &row->tally;
    json_t *object = json_pack("{so}", "name", json_of_text(row->name));
    add_tally(object, tally, journey_tally_total(tally));
    json_object_set_new(object, "detail",
                        json_pack("{so so so}", "journey_histogram",
                                  json_of_histogram(&tally->completed), "unfinished_us",
                                  json_of_summary(&tally->unfinished), "unfinished_histogram",
                                  json_of_histogram(&tally->unfinished)));
    return object;
}

json_t *json_of_journeys(const Result *result)
{
    const Journeys *journeys = &result->journeys;
    if (!journeys->count)
        return json_null();
    json_t *object = add_tally(json_object(), &journeys->tally, journeys->scheduled);
    json_object_set_new(object, "per_sec", json_of_figure(result_journeys_per_sec(result)));
    json_t *rows = json_array();
    for (unsigned i = 0; i < journeys->count; i++)
        json_array_append_new(rows, row_of(&journeys->each[i]));
    json_object_set_new(object, "each", rows);
    return object;
}

static void read_row(const Node *object, JourneyRow *row)
{
    JourneyTally *tally = &row->tally;
    Node name = node_member(object, "name"), detail = node_member(object, "detail");
    row->name = node_text(&name);
    node_require(&name, row->name, "must be text");
    for (JourneyEnd end = 0; end < JOURNEY_END_COUNT; end++)
        tally->ends[end] = node_count_at(object, JOURNEY_END_KEYS[end], READER_MAX_COUNT);

    Node summary = node_member(object, "journey_us");
    Node encoded = node_member(&detail, "journey_histogram");
    node_distribution(&summary, &encoded, READER_MAX_COUNT, &tally->completed);
    summary = node_member(&detail, "unfinished_us");
    encoded = node_member(&detail, "unfinished_histogram");
    node_distribution(&summary, &encoded, READER_MAX_COUNT, &tally->unfinished);
    node_require(object,
                 tally->completed.total == tally->ends[JOURNEY_COMPLETED] &&
                     tally->unfinished.total == tally->ends[JOURNEY_UNFINISHED],
                 "does not agree with its histograms");
}

/* The whole is the sum of the rows. json/check.h holds what the file says of it to that. */
void node_journeys(const Node *object, Journeys *journeys)
{
    Node node = node_member(object, "journeys");
    if (node_is_null(&node))
        return;
    Node rows = node_member(&node, "each");
    journeys->count = (unsigned)node_length(&rows, MAX_JOURNEYS);
    node_require(&rows, journeys->count, "is empty");
    journeys->each = memory_new(journeys->count, sizeof(JourneyRow));
    for (unsigned i = 0; i < journeys->count; i++) {
        Node row = node_item(&rows, i);
        read_row(&row, &journeys->each[i]);
        journey_tally_add(&journeys->tally, &journeys->each[i].tally);
    }
    journeys->scheduled = node_count_at(&node, "scheduled", READER_MAX_COUNT);
    node_require(&node, journey_tally_total(&journeys->tally) == journeys->scheduled,
                 "does not add up to `scheduled`");
}
