#include "result/json/replay.h"

#include <stdio.h>
#include <stdlib.h>

static const char *const SKIP_KEYS[SKIP_REASON_COUNT] = {
#define X(constant, key, words) key,
    SKIP_REASONS(X)
#undef X
};

json_t *json_of_replay(const ReplayFacts *facts)
{
    if (!facts->lines)
        return json_null();
    json_t *object = json_object(), *skipped = json_object();
    for (size_t i = 0; i < SKIP_REASON_COUNT; i++)
        json_object_set_new(skipped, SKIP_KEYS[i], json_of_count(facts->skipped[i]));
    json_object_set_new(object, "format", json_of_text(facts->format));
    json_object_set_new(object, "host", json_of_text(*facts->host ? facts->host : NULL));
    json_object_set_new(object, "speed", json_of_number(facts->speed));
    json_object_set_new(object, "peak_rate", json_of_figure(facts->peak_rate));
    json_object_set_new(object, "lines", json_of_count(facts->lines));
    json_object_set_new(object, "requests", json_of_count(facts->requests));
    json_object_set_new(object, "skipped", json_of_count(replay_facts_skipped(facts)));
    json_object_set_new(object, "skipped_by_reason", skipped);
    json_object_set_new(object, "stripped", json_of_count(facts->stripped));
    return object;
}

static void read_text(const Node *object, const char *key, char *out, size_t room)
{
    Node node = node_member(object, key);
    char *text = node_text(&node);
    if (text && node_require(&node, strlen(text) < room, "is too long"))
        snprintf(out, room, "%s", text);
    free(text);
}

void node_replay(const Node *result, ReplayFacts *facts)
{
    Node object = node_member(result, "replay");
    if (node_is_null(&object))
        return;
    read_text(&object, "format", facts->format, sizeof facts->format);
    read_text(&object, "host", facts->host, sizeof facts->host);
    Node speed = node_member(&object, "speed"), peak_rate = node_member(&object, "peak_rate");
    facts->speed = node_number(&speed);
    facts->peak_rate = node_number(&peak_rate);
    node_require(&object, facts->speed > 0 && facts->peak_rate >= 0, "lacks a speed or a rate");
    facts->lines = node_count_at(&object, "lines", READER_MAX_COUNT);
    facts->requests = node_count_at(&object, "requests", facts->lines);
    facts->stripped = node_count_at(&object, "stripped", facts->lines);
    Node skipped = node_member(&object, "skipped_by_reason");
    for (size_t i = 0; i < SKIP_REASON_COUNT; i++) {
        Node count = node_member(&skipped, SKIP_KEYS[i]);
        facts->skipped[i] = node_is_null(&count) ? 0 : node_count(&count, facts->lines);
    }
}
