#include "result/json/backlog.h"

#include <inttypes.h>
#include <math.h>

#include "base/bounds.h"

#define MAX_TIME_NS ((uint64_t)HISTOGRAM_MAX_US * NS_PER_US)

static json_t *json_of_backlog(const Backlog *backlog)
{
    /* One string of three numbers for each slot, since parsing costs by the node. */
    Buffer slots = {0};
    uint64_t written = 0;
    for (const BacklogSlot *slot = backlog->slots; written < backlog->answered;
         written += slot++->answered)
        buffer_printf(&slots, "%s%" PRIu64 " %" PRIu64 " %" PRIu64, slots.length ? " " : "",
                      slot->answered, slot->fastest_us, slot->slowest_us);
    json_t *object = json_pack("{sI sI ss so}", "end_ns", (json_int_t)backlog->end_ns, "slot_ns",
                               (json_int_t)backlog->slot_ns, "slots", buffer_text(&slots),
                               "late_histogram", json_of_histogram(&backlog->late));
    buffer_free(&slots);
    if (backlog->left_out)
        json_object_set_new(object, "left_out", json_of_count(backlog->left_out));
    return object;
}

void json_add_backlogs(json_t *detail, const Tally *tally, const Backlog *backlog,
                       const Backlog *starts)
{
    /* An entry that was read from a result of 0.1.0 has none. */
    if (backlog->answered + backlog->left_out == counts_responses(&tally->counts))
        json_object_set_new(detail, "backlog", json_of_backlog(backlog));
    if (starts->answered)
        json_object_set_new(detail, "starts", json_of_backlog(starts));
}

static void node_backlog(const Node *node, uint64_t responses, Backlog *backlog)
{
    Node end = node_member(node, "end_ns"), width = node_member(node, "slot_ns");
    Node slots = node_member(node, "slots"), late = node_member(node, "late_histogram");
    backlog->end_ns = (int64_t)node_count(&end, MAX_TIME_NS);
    backlog->slot_ns = (int64_t)node_count(&width, MAX_TIME_NS);
    Span rest = node_span(&slots);
    for (int64_t i = 0; rest.length && i < BACKLOG_SLOTS; i++) {
        BacklogSlot slot;
        bool is_sound = span_to_u64(span_cut(&rest, ' '), &slot.answered) &&
                        span_to_u64(span_cut(&rest, ' '), &slot.fastest_us) &&
                        span_to_u64(span_cut(&rest, ' '), &slot.slowest_us) &&
                        slot.answered <= responses && slot.fastest_us <= slot.slowest_us &&
                        slot.slowest_us <= HISTOGRAM_MAX_US;
        if (node_require(&slots, is_sound, "does not have three sound numbers for each slot"))
            backlog_add_slot(backlog, i * backlog->slot_ns, slot);
    }
    Node left_out = node_member(node, "left_out");
    backlog->left_out = node_is_null(&left_out) ? 0 : node_count(&left_out, responses);
    node_require(&slots, backlog->answered <= responses, "does not agree with the ledger");
    node_histogram(&late, node_span(&late), backlog->answered, &backlog->late);
}

bool node_backlogs(const Node *detail, const Tally *tally, Backlog *backlog, Backlog *starts)
{
    Node ends = node_member(detail, "backlog"), begins = node_member(detail, "starts");
    uint64_t responses = counts_responses(&tally->counts);
    if (!node_is_null(&begins))
        node_backlog(&begins, responses, starts);
    if (node_is_null(&ends))
        return false;
    node_backlog(&ends, responses, backlog);
    Node slots = node_member(&ends, "slots");
    node_require(&slots, backlog->answered + backlog->left_out == responses,
                 "does not agree with the ledger");
    return true;
}

json_t *json_of_courses(const Courses *courses)
{
    json_t *items = json_array();
    for (const Course *course = courses->items; course < courses->items + courses->count;
         course++) {
        Buffer slots = {0};
        for (const CourseSlot *slot = course->slots; slot < course->slots + COURSE_SLOTS; slot++)
            buffer_printf(&slots, "%s%" PRIu64 " %" PRIu64 " %" PRIu64, slots.length ? " " : "",
                          slot->ok, slot->not_ok, slot->slowness);
        json_array_append_new(items, json_string(buffer_text(&slots)));
        buffer_free(&slots);
    }
    return json_pack("{sI so}", "length_ns", (json_int_t)courses->length_ns, "slots", items);
}

static void node_course(const Node *slots, uint64_t requests, Course *course)
{
    Span rest = node_span(slots);
    for (CourseSlot *slot = course->slots; slot < course->slots + COURSE_SLOTS; slot++)
        node_require(slots,
                     span_to_u64(span_cut(&rest, ' '), &slot->ok) &&
                         span_to_u64(span_cut(&rest, ' '), &slot->not_ok) &&
                         span_to_u64(span_cut(&rest, ' '), &slot->slowness) &&
                         max_u64(slot->ok, slot->not_ok) <= requests,
                     "does not have three sound numbers for each slot");
}

void node_courses(const Node *node, Result *stage)
{
    Courses *courses = &stage->stage.courses;
    Node items = node_member(node, "slots");
    courses_init(courses, (unsigned)node_length(&items, max_u64(1, stage->entry_count)),
                 (int64_t)node_count_at(node, "length_ns", MAX_TIME_NS));
    for (unsigned i = 0; i < courses->count; i++) {
        Node slots = node_item(&items, i);
        node_course(&slots, stage->scheduled, &courses->items[i]);
    }
}

void backlog_from_timeline(Result *result)
{
    Backlog *backlog = &result->backlog;
    const Timeline *timeline = &result->timeline;
    uint64_t left = counts_responses(&result->tally.counts);
    backlog->end_ns = min_ns(result->duration_ns, (int64_t)MAX_TIME_NS);
    /* The rows hold requests by when they ended, which is near enough to when they were due. */
    for (unsigned i = 0; i < timeline->count; i++) {
        const Stretch *stretch = &timeline->rows[i].stretch;
        Histogram latency = {0};
        timeline_row_latency(&timeline->rows[i], &latency);
        uint64_t answered =
            i + 1 < timeline->count ? min_u64(left, counts_responses(&stretch->counts)) : left;
        backlog_add_slot(backlog, min_ns(stretch->start_ns, backlog->end_ns),
                         (BacklogSlot){answered, latency.min_us, latency.max_us});
        left -= answered;
        histogram_free(&latency);
    }
    double behind = (double)backlog->answered - result->rate_ratio * (double)result->scheduled;
    if (behind >= 0.5)
        histogram_record(&backlog->late, 2 * result->tally.latency.max_us,
                         (uint64_t)llround(behind));
}
