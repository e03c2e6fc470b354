#include "request/rotation.h"

#include <stdlib.h>

#include "base/memory.h"
#include "base/random.h"
#include "request/message.h"
#include "request/websocket_texts.h"

/*
 * Each random body begins one byte after the last. So there are this many different ones, and yet
 * the bytes in use at any time are few enough to stay in the CPU's cache.
 */
enum { RANDOM_WINDOWS = 1 << 22 };

typedef struct {
    double when; /* in the round, from 0 to 1 */
    uint32_t item;
} Slot;

static uint64_t common_divisor(uint64_t a, uint64_t b)
{
    return b ? common_divisor(b, a % b) : a;
}

static int by_time(const void *left, const void *right)
{
    const Slot *a = left, *b = right;
    return a->when != b->when ? (a->when > b->when) - (a->when < b->when)
                              : (a->item > b->item) - (a->item < b->item);
}

/*
 * Each item's turns are evenly spaced, and each item has its own phase so that they do not bunch.
 */
static Slot *spread(const Catalog *catalog, uint32_t divisor, size_t turn_count)
{
    Slot *slots = memory_new(turn_count, sizeof *slots), *next = slots;
    for (uint32_t item = 0; item < catalog->item_count; item++) {
        uint32_t turns = catalog->items[item].weight / divisor;
        double phase = (item + 0.5) / (double)catalog->item_count;
        for (uint32_t turn = 0; turn < turns; turn++)
            *next++ = (Slot){(turn + phase) / turns, item};
    }
    if (turn_count > catalog->item_count || catalog->journey_count)
        qsort(slots, turn_count, sizeof *slots, by_time);
    return slots;
}

static uint64_t counters_of(const Catalog *catalog, const Item *item)
{
    const Pattern *pattern = &catalog->patterns[item->pattern];
    if (catalog->journey_count) /* a user takes one row, and leaves the sequences to each step */
        return (uint64_t)catalog->scope.reads_data << TEMPLATE_ROW_COUNTER;
    return pattern->head.counters | pattern->body.counters |
           (item->target ? item->target->counters : 0);
}

/* Every shard goes through the whole round, each from its own place in it. */
static void lay_out(Rotation *rotation, const Slot *slots)
{
    const Catalog *catalog = rotation->catalog;
    uint64_t offset = rotation->turn_count * rotation->shard_index / rotation->shard_count;
    size_t rank_count = 0;
    for (uint32_t i = 0; i < rotation->turn_count; i++)
        rank_count +=
            (size_t)__builtin_popcountll(counters_of(catalog, &catalog->items[slots[i].item]));
    rotation->turns = memory_new(rotation->turn_count, sizeof *rotation->turns);
    rotation->ranks = memory_new(rank_count + 1, sizeof *rotation->ranks);
    for (uint32_t i = 0, rank = 0; i < rotation->turn_count; i++) {
        uint32_t item = slots[(i + offset) % rotation->turn_count].item;
        rotation->turns[i] = (Turn){item, rank};
        rotation->turns_by_entry[catalog->items[item].entry]++;
        for (uint64_t left = counters_of(catalog, &catalog->items[item]); left; left &= left - 1)
            rotation->ranks[rank++] = rotation->uses_per_round[__builtin_ctzll(left)]++;
    }
}

/*
 * With ten users and a round of five, the same two users would make every write. Skipping one row
 * whenever rows and rounds begin together lets every row meet every item, equally often.
 */
static uint64_t rows_between_skips(const Rotation *rotation)
{
    uint64_t rows = rotation->catalog->scope.data.row_count;
    uint64_t uses = rotation->uses_per_round[TEMPLATE_ROW_COUNTER], period = 0;
    uint64_t divisor = common_divisor(rows, uses * rotation->shard_count);
    if (uses < 2 || divisor < 2 ||
        __builtin_mul_overflow(uses * rotation->shard_count / divisor, rows, &period))
        return 0;
    return period;
}

static void fill_random_pool(Catalog *catalog)
{
    Buffer *pool = &catalog->random_pool;
    size_t length = catalog->spec->body_random_bytes + RANDOM_WINDOWS;
    uint64_t state = random_at(catalog->spec->seed, UINT64_MAX);
    buffer_reserve(pool, length + sizeof state);
    for (; pool->length < length; pool->length += sizeof state) {
        uint64_t bits = random_next(&state);
        memcpy(pool->data + pool->length, &bits, sizeof bits);
    }
}

bool rotation_build(Rotation *rotation, Catalog *catalog, Error *error)
{
    const SourceSpec *spec = catalog->spec;
    *rotation = (Rotation){.catalog = catalog,
                           .shard_index = spec->shard_index,
                           .shard_count = spec->shard_count ? spec->shard_count : 1};
    uint64_t divisor = 0, total = 0;
    for (size_t i = 0; i < catalog->item_count; i++) {
        divisor = common_divisor(divisor, catalog->items[i].weight);
        total += catalog->items[i].weight;
    }
    if (!divisor)
        return error_set(error, "there is no request to send");
    if (total / divisor > CATALOG_MAX_ITEMS)
        return error_set(error,
                         "the weights take more than the limit of %d requests to come out "
                         "exact: round them",
                         CATALOG_MAX_ITEMS);
    rotation->turn_count = (uint32_t)(total / divisor);
    rotation->weight_of_a_turn = (uint32_t)divisor;
    Slot *slots = spread(catalog, (uint32_t)divisor, rotation->turn_count);
    lay_out(rotation, slots);
    free(slots);
    rotation->rows_between_skips = rows_between_skips(rotation);
    if (spec->body_random_bytes)
        fill_random_pool(catalog);
    rotation->step_uses = memory_new(TEMPLATE_MAX_COUNTERS, sizeof *rotation->step_uses);
    rotation->varies = catalog->item_count > 1 || catalog->journey_count ||
                       spec->body_random_bytes || catalog->patterns[0].head.piece_count ||
                       catalog->patterns[0].body.piece_count;
    return true;
}

void rotation_free(Rotation *rotation)
{
    free(rotation->turns);
    free(rotation->ranks);
    free((void *)rotation->step_uses);
}

/* Shards interleave their counts, so that together they have each number once. */
static uint64_t across_shards(const Rotation *rotation, uint64_t count)
{
    return count * rotation->shard_count + rotation->shard_index;
}

static void set_counts(const Rotation *rotation, uint64_t round, Turn turn, Filling *filling)
{
    const Catalog *catalog = rotation->catalog;
    const uint32_t *rank = &rotation->ranks[turn.first_rank];
    for (uint64_t left = counters_of(catalog, &catalog->items[turn.item]); left; left &= left - 1) {
        int counter = __builtin_ctzll(left);
        uint64_t count =
            across_shards(rotation, round * rotation->uses_per_round[counter] + *rank++);
        if (counter == TEMPLATE_ROW_COUNTER) {
            count += rotation->rows_between_skips ? count / rotation->rows_between_skips : 0;
            count %= catalog->scope.data.row_count;
        }
        filling->counts[counter] = count;
    }
}

static void fill(const Catalog *catalog, const Item *item, Filling *filling, Request *request,
                 Buffer *storage)
{
    const Pattern *pattern = &catalog->patterns[item->pattern];
    size_t target_bytes = item->target ? template_most_bytes(item->target) : item->target_bytes;
    size_t body_bytes = pattern->body.piece_count ? template_room(&pattern->body, filling) : 0;
    storage->length = 0;
    char *out = buffer_reserve(storage, body_bytes + template_room(&pattern->head, filling) +
                                            target_bytes * (item->target ? 2 : 1));
    if (pattern->body.piece_count) {
        request->body = template_fill(&pattern->body, filling, out);
        out += request->body.length;
    }
    filling->body_bytes = request->body.length;
    if (item->target) {
        filling->target = template_fill(item->target, filling, out);
        out += filling->target.length;
    } else if (item->target_bytes) {
        filling->target = (Span){catalog->targets.data + item->target_at, item->target_bytes};
    }
    if (pattern->head.piece_count) {
        request->head = template_fill(&pattern->head, filling, out);
        out += request->head.length;
    }
    storage->length = (size_t)(out - storage->data);
    if (pattern->closing_varies)
        message_read_head(request);
}

const Item *rotation_item(const Rotation *rotation, uint64_t ordinal)
{
    return &rotation->catalog->items[rotation->turns[ordinal % rotation->turn_count].item];
}

void rotation_make(const Rotation *rotation, uint64_t ordinal, Request *request, Buffer *storage)
{
    const Catalog *catalog = rotation->catalog;
    uint64_t round = rotation->turn_count > 1 ? ordinal / rotation->turn_count : ordinal;
    Turn turn = rotation->turns[ordinal - round * rotation->turn_count];
    const Item *item = &catalog->items[turn.item];
    const Pattern *pattern = &catalog->patterns[item->pattern];
    *request = pattern->request;
    request->entry = item->entry;
    if (catalog->random_pool.length)
        request->body =
            (Span){catalog->random_pool.data + across_shards(rotation, ordinal) % RANDOM_WINDOWS,
                   catalog->spec->body_random_bytes};
    if (!pattern->head.piece_count && !pattern->body.piece_count)
        return;
    Filling filling; /* not zeroed: it is large, and only what is set gets read */
    filling.number = across_shards(rotation, ordinal);
    filling.random_state = random_at(catalog->spec->seed, filling.number);
    filling.counts[TEMPLATE_ROW_COUNTER] = UINT64_MAX; /* which stays if no row is used */
    set_counts(rotation, round, turn, &filling);
    request->data_row = (uint32_t)(filling.counts[TEMPLATE_ROW_COUNTER] + 1);
    uint64_t first_state = filling.random_state;
    fill(catalog, item, &filling, request, storage);
    if (catalog->websocket_texts) {
        filling.random_state = first_state;
        websocket_texts_add_match(catalog->websocket_texts, &filling, request, storage);
    }
}

static unsigned journey_of(const Catalog *catalog, uint32_t item)
{
    unsigned journey = 0;
    while (journey + 1 < catalog->journey_count &&
           catalog->journeys[journey + 1].first_item <= item)
        journey++;
    return journey;
}

UserStart rotation_start_user(const Rotation *rotation, uint64_t ordinal)
{
    const Catalog *catalog = rotation->catalog;
    Turn turn = rotation->turns[ordinal % rotation->turn_count];
    Filling filling;
    filling.counts[TEMPLATE_ROW_COUNTER] = 0;
    set_counts(rotation, ordinal / rotation->turn_count, turn, &filling);
    return (UserStart){journey_of(catalog, turn.item),
                       (uint32_t)filling.counts[TEMPLATE_ROW_COUNTER],
                       random_at(catalog->spec->seed, across_shards(rotation, ordinal))};
}

bool rotation_make_step(const Rotation *rotation, const Item *item, UserValues user,
                        Request *request, Buffer *storage, Error *why)
{
    const Pattern *pattern = &rotation->catalog->patterns[item->pattern];
    *request = pattern->request;
    request->entry = item->entry;
    request->data_row = rotation->catalog->scope.data.row_count ? user.row + 1 : 0;
    storage->length = 0;
    if (!pattern->head.piece_count && !pattern->body.piece_count)
        return true;
    Filling filling;
    filling.values = user.values;
    if (!template_accepts(&pattern->head, &filling, why) ||
        !template_accepts(&pattern->body, &filling, why))
        return false;
    filling.random_state = random_next(user.random_state);
    filling.counts[TEMPLATE_ROW_COUNTER] = user.row;
    uint64_t sequences =
        (pattern->head.counters | pattern->body.counters) & ~(UINT64_C(1) << TEMPLATE_ROW_COUNTER);
    for (; sequences; sequences &= sequences - 1) {
        int counter = __builtin_ctzll(sequences);
        filling.counts[counter] =
            across_shards(rotation, atomic_fetch_add_explicit(&rotation->step_uses[counter], 1,
                                                              memory_order_relaxed));
    }
    fill(rotation->catalog, item, &filling, request, storage);
    return true;
}

void rotation_share_journeys(const Rotation *rotation, uint64_t first, uint64_t count,
                             uint64_t *by_journey)
{
    const Catalog *catalog = rotation->catalog;
    if (catalog->journey_count < 2) {
        by_journey[0] += count;
        return;
    }
    for (unsigned journey = 0; journey < catalog->journey_count; journey++)
        by_journey[journey] += count / rotation->turn_count *
                               (catalog->journeys[journey].weight / rotation->weight_of_a_turn);
    for (uint64_t i = 0; i < count % rotation->turn_count; i++)
        by_journey[journey_of(catalog, rotation->turns[(first + i) % rotation->turn_count].item)]++;
}

void rotation_share(const Rotation *rotation, uint64_t first, uint64_t count, uint64_t *by_entry)
{
    uint64_t rounds = count / rotation->turn_count;
    for (unsigned entry = 0; rounds && entry < rotation->catalog->entry_count; entry++)
        by_entry[entry] += rounds * rotation->turns_by_entry[entry];
    for (uint64_t i = 0; i < count % rotation->turn_count; i++) {
        Turn turn = rotation->turns[(first + i) % rotation->turn_count];
        by_entry[rotation->catalog->items[turn.item].entry]++;
    }
}
