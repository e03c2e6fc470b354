#include "result/json/specimens.h"

#include <math.h>
#include <stdlib.h>

#include "base/instant.h"

enum { MOST_SPECIMENS = 10000 }; /* a later release may list more than this one keeps */

#define LATEST_DUE_S (86400.0 * 3650)

static json_t *trace_id_of(TraceId id)
{
    char digits[TRACE_ID_DIGITS];
    trace_id_put(id, digits);
    return trace_id_is_set(id) ? json_stringn(digits, sizeof digits) : json_null();
}

/* report/live/log_line.c writes the same keys, without a tree. */
static json_t *specimen_of(const Result *result, const Specimen *specimen)
{
    const RequestFacts *facts = &specimen->facts;
    int64_t due_us = facts->due_ns / NS_PER_US;
    return json_pack(
        "{so ss so ss so so so so so so}", "at_s", json_of_number((double)due_us / 1e6), "time",
        instant_text(specimen->due_unix_ns).text, "entry",
        json_of_text(result_entry_name(result, specimen)), "outcome", OUTCOME_KEYS[facts->outcome],
        "status", facts->status ? json_of_count(facts->status) : json_null(), "grpc_status",
        json_of_text(facts->grpc_status ? grpc_status_name(facts->grpc_status - 1) : NULL), "cause",
        json_of_text(facts->cause ? cause_key(facts->cause) : NULL), "latency_us",
        json_of_count(facts->latency_us), "service_us",
        facts->was_sent ? json_of_count(facts->service_us) : json_null(), "trace_id",
        trace_id_of(facts->trace));
}

void json_add_specimens(json_t *root, const Result *result)
{
    const Specimens *specimens = &result->specimens;
    json_t *slowest = json_array(), *failures = json_array();
    for (unsigned i = 0; i < specimens->slowest_count; i++)
        json_array_append_new(slowest, specimen_of(result, &specimens->slowest[i]));
    const Specimen *listed[SPECIMENS_MOST_FAILURES];
    for (unsigned i = 0, count = specimens_list_failures(specimens, listed); i < count; i++)
        json_array_append_new(failures, specimen_of(result, listed[i]));
    json_object_set_new(root, "slowest", slowest);
    json_object_set_new(root, "failures", failures);
    json_object_set_new(root, "log",
                        result->log.asked
                            ? json_pack("{so so}", "lines", json_of_count(result->log.lines),
                                        "dropped", json_of_count(result->log.dropped))
                            : json_null());
}

static void read_times(const Node *object, Specimen *specimen)
{
    RequestFacts *facts = &specimen->facts;
    Node at = node_member(object, "at_s"), time = node_member(object, "time");
    double at_s = node_number(&at);
    if (node_require(&at, at_s <= LATEST_DUE_S, "is out of range"))
        facts->due_ns = llround(at_s * 1e6) * NS_PER_US;
    char *text = node_text(&time);
    Instant instant;
    node_require(&time,
                 text && instant_parse(text, &instant) &&
                     instant_to_unix_ns(instant, &specimen->due_unix_ns),
                 "must be a time, as in RFC 3339");
    free(text);
    facts->latency_us = node_count_at(object, "latency_us", READER_MAX_COUNT);
    Node service = node_member(object, "service_us");
    facts->was_sent = !node_is_null(&service);
    if (facts->was_sent)
        facts->service_us = node_count(&service, READER_MAX_COUNT);
}

static uint16_t read_entry(const Node *object, const Result *result)
{
    Node node = node_member(object, "entry");
    char *name = node_text(&node);
    unsigned place = 0;
    while (name && place < result->entry_count && strcmp(result->entries[place].name, name) != 0)
        place++;
    node_require(&node, name ? place < result->entry_count : !result->entry_count,
                 "is not one of the result's entries");
    free(name);
    return (uint16_t)place;
}

/* False if its cause is one that only a later release knows. */
static bool read_ending(const Node *object, RequestFacts *facts)
{
    Node outcome = node_member(object, "outcome"), status = node_member(object, "status");
    Node grpc = node_member(object, "grpc_status"), cause = node_member(object, "cause");
    facts->outcome = (uint8_t)node_choice(&outcome, OUTCOME_KEYS, OUTCOME_COUNT);
    if (!node_is_null(&status))
        facts->status = (uint16_t)node_count(&status, STATUS_LIMIT - 1);
    for (unsigned code = 0; !node_is_null(&grpc) && code < GRPC_STATUS_COUNT; code++)
        if (span_equal(node_span(&grpc), span_of(grpc_status_name(code))))
            facts->grpc_status = (uint8_t)(code + 1);
    if (node_is_null(&cause))
        return true;
    for (Cause known = CAUSE_NONE + 1; known < CAUSE_COUNT; known++)
        if (span_equal(node_span(&cause), span_of(cause_key(known))))
            facts->cause = (uint8_t)known;
    return facts->cause;
}

static void read_list(const Node *root, const char *key, Result *result,
                      void (*add)(Specimens *, const Specimen *))
{
    Node list = node_member(root, key);
    size_t count = node_is_null(&list) ? 0 : node_length(&list, MOST_SPECIMENS);
    for (size_t i = 0; i < count && !root->reader->failed; i++) {
        Node object = node_item(&list, i), trace = node_member(&object, "trace_id");
        Specimen specimen = {.facts.entry = read_entry(&object, result)};
        read_times(&object, &specimen);
        if (!node_is_null(&trace))
            node_require(&trace, trace_id_parse(node_span(&trace), &specimen.facts.trace),
                         "must be 32 hexadecimal digits");
        if (read_ending(&object, &specimen.facts) && !root->reader->failed)
            add(&result->specimens, &specimen);
    }
}

void node_specimens(const Node *root, Result *result)
{
    read_list(root, "slowest", result, specimens_add_slow);
    read_list(root, "failures", result, specimens_add_failure);
    Node log = node_member(root, "log");
    if (!node_is_null(&log))
        result->log = (LogCounts){.asked = true,
                                  .lines = node_count_at(&log, "lines", READER_MAX_COUNT),
                                  .dropped = node_count_at(&log, "dropped", READER_MAX_COUNT)};
}
