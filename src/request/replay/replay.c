#include "request/replay/replay.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/bounds.h"
#include "base/hash.h"
#include "base/memory.h"
#include "base/text.h"
#include "request/replay/reel.h"
#include "request/replay/timetable.h"
#include "request/route.h"

/* With more of its lines far out of order, a file is several logs and not one. */
#define MOST_OUT_OF_ORDER 0.05

struct Replay {
    const SourceSpec *spec;
    Reel reel;
    Timetable timetable;
    RouteRows *rows;
    ReplayOutline outline;
    uint64_t routes_hash, contents_hash;
    Buffer route;

    TimetablePlace place;
    bool has_failed;
    Error failure;
};

/* As "/items/:id", or "POST /items/:id" for a method other than GET. */
static Span route_of(Replay *replay, const HeldRequest *held)
{
    Span method = replay->reel.screen.methods[held->method].head;
    replay->route.length = 0;
    if (!span_equal(method, SPAN("GET ")))
        buffer_append(&replay->route, method);
    route_append(&replay->route, held_target(held));
    return buffer_span(&replay->route);
}

/* The first reading */

/* False if the file has no request to send. */
static bool survey(Replay *replay)
{
    Timetable *timetable = &replay->timetable;
    HeldRequest *held = reel_next(&replay->reel);
    if (!held)
        return false;
    timetable_free(timetable);
    timetable_init(timetable, &replay->spec->replay, held->time.at_ns, !replay->reel.has_fractions);
    route_rows_free(replay->rows);
    replay->rows = route_rows_new();
    uint64_t bytes = 0, count = 0, routes = 0, contents = 0;
    for (; held && timetable_add(timetable, held->time.at_ns); held = reel_next(&replay->reel)) {
        Span route = route_of(replay, held);
        route_rows_count(replay->rows, route);
        uint64_t since_ns = (uint64_t)(held->time.at_ns - timetable->first_unix_ns);
        routes = hash_bytes(hash_number(routes, since_ns), route);
        contents = hash_bytes(contents, held_bytes(held));
        bytes += held_bytes(held).length;
        count++;
        replay->outline.has_head |= replay->reel.screen.methods[held->method].is_head;
        free(held);
    }
    free(held);
    timetable_finish(timetable);
    replay->routes_hash = routes;
    replay->contents_hash = contents;
    replay->outline.typical_bytes = bytes / max_u64(1, count);
    return true;
}

static bool refuse_empty(const Reel *reel, Error *error)
{
    const char *path = reel->file.blocks.path;
    const ReplayFacts *facts = &reel->facts;
    if (!facts->lines)
        return error_set(error, "%s holds no request", path);
    if (facts->skipped[SKIP_UNREADABLE] == facts->lines && reel->file.format != RECORDED_HAR)
        return error_set(error,
                         "%s:%" PRIu64 ": no line is in the common or combined log format or "
                         "Caddy's JSON, and it is no HAR file",
                         path, reel->first_skipped[SKIP_UNREADABLE]);
    if (reel->screen.is_host_chosen && reel->file.format == RECORDED_LOG)
        return error_set(error, "%s names no hosts that tactus reads: leave out --replay-host",
                         path);
    char *words = replay_facts_skipped_words(facts);
    error_format(error, "%s holds no request to replay: it has %s", path, words);
    free(words);
    return false;
}

static bool check_survey(const Replay *replay, bool has_request, Error *error)
{
    const Reel *reel = &replay->reel;
    const Timetable *timetable = &replay->timetable;
    const char *path = reel->file.blocks.path;
    if (reel->file.blocks.has_failed)
        return error_set(error, "%s", reel->file.blocks.failure.text);
    if (!has_request)
        return refuse_empty(reel, error);
    double out_of_order = (double)reel->facts.skipped[SKIP_OUT_OF_ORDER];
    if (out_of_order > MOST_OUT_OF_ORDER * (double)timetable->count)
        return error_set(error,
                         "%s:%" PRIu64 ": %s requests from here on are far older than those before "
                         "them: put the file in the order of time",
                         path, reel->first_skipped[SKIP_OUT_OF_ORDER],
                         units_count(out_of_order).text);
    return timetable->window_count ||
           error_set(error, "%s has no request to measure after the --warmup", path);
}

static void outline(Replay *replay)
{
    static const char *const FORMATS[] = {"log", "caddy", "har"};
    const Timetable *timetable = &replay->timetable;
    ReplayOutline *outline = &replay->outline;
    ReplayFacts *facts = &outline->facts;
    outline->length_ns = timetable->end_ns;
    outline->mean_rate = (double)timetable->window_count * NS_PER_S / (double)timetable->end_ns;
    outline->entry_count = route_rows_choose(replay->rows, outline->entry_names);
    *facts = replay->reel.facts;
    facts->requests = timetable->window_count;
    facts->speed = timetable->spec.speed;
    facts->peak_rate = fmax(outline->mean_rate, (double)timetable->peak_count * facts->speed);
    snprintf(facts->format, sizeof facts->format, "%s", FORMATS[replay->reel.file.format]);
    Span host = buffer_span(&replay->reel.screen.host);
    char *printable = text_printable(span_take(&host, sizeof facts->host / 4 - 1));
    snprintf(facts->host, sizeof facts->host, "%s", printable);
    free(printable);
}

static bool read_first(Replay *replay, Error *error)
{
    Reel *reel = &replay->reel;
    bool has_request = survey(replay);
    /* A HAR file's first host was taken for ours, but the run's own has turned up in it. */
    if (reel->screen.has_passed_over_url) {
        screen_choose_host(&reel->screen, span_of(replay->spec->url->authority));
        reel_rewind(reel);
        has_request = survey(replay);
    }
    if (!check_survey(replay, has_request, error))
        return false;
    outline(replay);
    if (!reel->reorder.has_reordered && !reel->facts.skipped[SKIP_OUT_OF_ORDER])
        reel->ahead_bytes = 0;
    reorder_clear(&reel->reorder);
    return true;
}

Replay *replay_open(const SourceSpec *spec, Span own_fields, Error *error)
{
    Replay *replay = memory_new(1, sizeof *replay);
    replay->spec = spec;
    if (reel_open(&replay->reel, spec, own_fields, error) && read_first(replay, error))
        return replay;
    replay_close(replay);
    return NULL;
}

void replay_close(Replay *replay)
{
    if (!replay)
        return;
    reel_close(&replay->reel);
    timetable_free(&replay->timetable);
    route_rows_free(replay->rows);
    for (unsigned i = 0; i < replay->outline.entry_count; i++)
        free(replay->outline.entry_names[i]);
    buffer_free(&replay->route);
    free(replay);
}

const ReplayOutline *replay_outline(const Replay *replay)
{
    return &replay->outline;
}

double replay_expected(const Replay *replay, int64_t from_ns, int64_t to_ns)
{
    return timetable_count_before(&replay->timetable, to_ns) -
           timetable_count_before(&replay->timetable, from_ns);
}

ReplayFacts replay_facts_until(const Replay *replay, int64_t end_ns)
{
    ReplayFacts facts = replay->outline.facts;
    facts.requests = (uint64_t)round(replay_expected(replay, 0, end_ns));
    int64_t second_ns = max_ns((int64_t)(NS_PER_S / facts.speed), replay->timetable.step_ns);
    double most = 0;
    for (int64_t from_ns = 0; from_ns < end_ns; from_ns += second_ns)
        most = fmax(most, replay_expected(replay, from_ns, min_ns(from_ns + second_ns, end_ns)));
    facts.peak_rate = most * NS_PER_S / (double)max_ns(1, min_ns(second_ns, end_ns));
    return facts;
}

/* How many of the run's first `count` requests go to this shard. */
static uint64_t shards_share(const SourceSpec *spec, uint64_t count)
{
    return spec->shard_count < 2
               ? count
               : (count + spec->shard_count - 1 - spec->shard_index) / spec->shard_count;
}

uint64_t replay_due_before(const Replay *replay, int64_t time_ns)
{
    const Timetable *timetable = &replay->timetable;
    uint64_t warmup = timetable->count - timetable->window_count;
    uint64_t count = (uint64_t)round(timetable_count_before(timetable, time_ns));
    return shards_share(replay->spec, warmup + count) - shards_share(replay->spec, warmup);
}

void replay_describe(const Replay *replay, json_t *config)
{
    json_t *about = json_object_get(config, "request");
    const ReplayFacts *facts = &replay->outline.facts;
    json_array_remove(json_object_get(about, "head"), 0); /* the URL's own path is never sent */
    json_object_set_new(about, "kind", json_string("replay"));
    json_object_set_new(about, "count", json_integer((json_int_t)facts->requests));
    json_object_set_new(about, "speed", json_real(facts->speed));
    json_object_set_new(about, "digest", json_sprintf("%016" PRIx64, replay->routes_hash));
    /* Ids and queries are not shown, so they get one byte, which confirms no guess at them. */
    json_object_set_new(about, "recorded_digest",
                        json_sprintf("%02x", (unsigned)(replay->contents_hash & 0xff)));
}

/* The second reading */

void replay_rewind(Replay *replay)
{
    reel_rewind(&replay->reel);
    replay->place = (TimetablePlace){0};
    replay->has_failed = false;
}

static void fail(Replay *replay)
{
    const Blocks *blocks = &replay->reel.file.blocks;
    replay->has_failed = true;
    if (blocks->has_failed)
        replay->failure = blocks->failure;
    else
        error_format(&replay->failure, "%s changed while it was replayed", blocks->path);
}

ReplayTurn replay_next(Replay *replay)
{
    const SourceSpec *spec = replay->spec;
    TimetablePlace *place = &replay->place;
    while (place->passed < replay->timetable.count && !replay->has_failed) {
        bool is_ours =
            spec->shard_count < 2 || place->passed % spec->shard_count == spec->shard_index;
        HeldRequest *held = reel_next(&replay->reel);
        int64_t due_ns =
            held ? timetable_next_due_ns(&replay->timetable, place, held->time.at_ns) : NEVER_NS;
        if (due_ns == NEVER_NS)
            fail(replay);
        else if (is_ours)
            return (ReplayTurn){due_ns, held,
                                route_rows_find(replay->rows, route_of(replay, held))};
        free(held);
    }
    return (ReplayTurn){.due_ns = NEVER_NS};
}

const char *replay_failure(const Replay *replay)
{
    return replay->has_failed ? replay->failure.text : NULL;
}

void replay_make(const Replay *replay, ReplayTurn turn, Request *request, Buffer *storage)
{
    const HeldRequest *held = turn.held;
    const Request *method = &replay->reel.screen.methods[held->method];
    Span recorded = held_bytes(held), own_fields = request->head;
    span_cut(&own_fields, '\n');
    own_fields.length -= strlen("\r\n");

    storage->length = 0;
    buffer_append(storage, method->head);
    buffer_append(storage, span_take(&recorded, held->target_bytes));
    buffer_append(storage, SPAN(" HTTP/1.1\r\n"));
    buffer_append(storage, own_fields);
    buffer_append(storage, span_take(&recorded, held->fields_bytes));
    buffer_append(storage, SPAN("\r\n"));
    buffer_append(storage, recorded);

    request->body = buffer_span(storage);
    request->head = span_take(&request->body, storage->length - held->body_bytes);
    request->entry = turn.entry;
    request->is_head = method->is_head;
    request->idempotent = method->idempotent;
    request->head_is_constant = false;
}

void replay_make_first(Replay *replay, Request *request, Buffer *storage)
{
    replay_rewind(replay);
    ReplayTurn turn = replay_next(replay);
    if (!turn.held)
        return;
    Buffer own = *storage;
    *storage = (Buffer){0};
    replay_make(replay, turn, request, storage);
    buffer_free(&own);
    free(turn.held);
}
