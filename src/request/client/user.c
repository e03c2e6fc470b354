#include <assert.h>
#include <stdlib.h>

#include "base/memory.h"
#include "base/random.h"
#include "request/client/cookies.h"
#include "request/credentials.h"

static const Journey *journey_of(const Feed *feed, const User *user)
{
    return &feed->source->catalog.journeys[user->journey];
}

static bool has_journeys(const Feed *feed)
{
    return feed->source->catalog.journey_count > 0;
}

static const Step *step_of(const Feed *feed, const Item *item)
{
    return &feed->source->catalog.patterns[item->pattern].step;
}

/* --debug takes its one user through every step of each journey in turn, and does not wait. */
static bool is_walking_through(const Feed *feed)
{
    return feed->source->catalog.spec->keep_transcript;
}

User *user_new(Feed *feed)
{
    if (!has_journeys(feed))
        return memory_new(1, sizeof(User));
    uint64_t ordinal = feed_take_ordinal(feed);
    UserStart start = rotation_start_user(&feed->source->rotation, ordinal);
    size_t variable_count = feed->source->catalog.journeys[start.journey].variable_count;
    if (is_walking_through(feed)) {
        start.journey = 0;
        variable_count = JOURNEY_MAX_VARIABLES;
    }
    User *user = memory_new(1, sizeof *user + variable_count * sizeof *user->values);
    *user = (User){.ordinal = ordinal,
                   .random_state = start.random_state,
                   .row = start.row,
                   .journey = (uint8_t)start.journey};
    return user;
}

static void forget(const Feed *feed, User *user)
{
    jar_clear(&user->jar);
    for (unsigned i = 0; i < journey_of(feed, user)->variable_count; i++) {
        free((char *)user->values[i].data);
        user->values[i] = (Span){0};
    }
}

void user_free(Feed *feed, User *user)
{
    if (user)
        forget(feed, user);
    free(user);
}

unsigned user_journey(const User *user)
{
    return user->journey;
}

void user_set_value(User *user, unsigned variable, Span value)
{
    free((char *)user->values[variable].data);
    user->values[variable] = (Span){span_copy(value), value.length};
}

void user_add_secrets(const Feed *feed, const User *user, Secrets *secrets)
{
    for (unsigned i = 0; i < journey_of(feed, user)->variable_count; i++)
        secrets_add_variable(secrets, user->values[i], CREDENTIALS_MASK);
}

static UserStep give_step(const Feed *feed, User *user)
{
    const Step *step = step_of(feed, user->item);
    int64_t think_ns = step->think_min_ns;
    if (step->think_max_ns > think_ns)
        think_ns += (int64_t)random_below(random_next(&user->random_state),
                                          (uint64_t)(step->think_max_ns - think_ns) + 1);
    return (UserStep){.origin = user->item->origin,
                      .entry = user->item->entry,
                      .think_ns = is_walking_through(feed) ? 0 : think_ns};
}

static const Item *first_item(const Feed *feed, const User *user)
{
    return feed->source->catalog.items + journey_of(feed, user)->first_item;
}

static const Item *end_item(const Feed *feed, const User *user)
{
    return first_item(feed, user) + journey_of(feed, user)->step_count;
}

/* That this pass takes the step. */
static double chance_of(const Feed *feed, const User *user, const Item *item)
{
    const Step *step = step_of(feed, item);
    if (step->once && user->is_returning)
        return 0;
    return is_walking_through(feed) ? 1 : step->chance;
}

static double draw(User *user)
{
    return random_unit(random_next(&user->random_state));
}

/*
 * The first step that a pass takes, given that it takes any: the same as drawing passes until one
 * is not empty, however small the chances are. NULL if no step has a chance.
 */
static const Item *draw_first_step(const Feed *feed, User *user)
{
    const Item *first = first_item(feed, user), *end = end_item(feed, user), *chosen = NULL;
    double of_none = 1, of_any = 0;
    for (const Item *item = first; item < end && of_none > 0; item++) {
        double of_being_first = of_none * chance_of(feed, user, item);
        of_none -= of_being_first;
        of_any += of_being_first;
        if (draw(user) * of_any < of_being_first)
            chosen = item;
    }
    return chosen;
}

static UserStep go_to(const Feed *feed, User *user, const Item *item)
{
    user->item = item;
    user->repeats_left = step_of(feed, item)->repeat - 1;
    return give_step(feed, user);
}

UserStep user_begin(Feed *feed, User *user)
{
    const Source *source = feed->source;
    if (!has_journeys(feed)) {
        user->ordinal = feed_take_ordinal(feed);
        user->item = rotation_item(&source->rotation, user->ordinal);
        return give_step(feed, user);
    }
    if (is_walking_through(feed) && (user->item || user->has_completed)) {
        forget(feed, user);
        user->journey = (uint8_t)((user->journey + 1) % source->catalog.journey_count);
        user->has_completed = false;
    }
    user->is_returning = user->has_completed;
    user->has_completed = false;
    const Item *item = user->is_returning ? draw_first_step(feed, user) : NULL;
    if (!item) { /* also when every step is `@once`, which leaves a returning user nothing to do */
        user->is_returning = false;
        forget(feed, user);
        item = draw_first_step(feed, user);
    }
    return go_to(feed, user, item);
}

Cause user_make(Feed *feed, User *user, Request *request, Buffer *storage)
{
    assert(user->item);
    const Rotation *rotation = &feed->source->rotation;
    if (has_journeys(feed)) {
        UserValues values = {user->values, user->row, &user->random_state};
        if (!rotation_make_step(rotation, user->item, values, request, storage, &feed->detail)) {
            feed_name_detail(feed, user->item->entry);
            return CAUSE_CAPTURE;
        }
        cookies_send(feed, user, request, storage);
    } else {
        rotation_make(rotation, user->ordinal, request, storage);
    }
    if (feed->transcript)
        transcript_add_request(feed->transcript, &feed->source->catalog, request, 0);
    if (!feed->makes_calls || feed_encode_call(feed, request, storage, &feed->detail))
        return CAUSE_NONE;
    feed_name_detail(feed, user->item->entry);
    return CAUSE_CAPTURE;
}

UserStep user_advance(Feed *feed, User *user)
{
    assert(user->item);
    if (!has_journeys(feed))
        return (UserStep){.is_over = true};
    if (user->repeats_left) {
        user->repeats_left--;
        return give_step(feed, user);
    }
    for (const Item *item = user->item + 1; item < end_item(feed, user); item++)
        if (draw(user) < chance_of(feed, user, item))
            return go_to(feed, user, item);
    user->item = NULL;
    user->has_completed = true;
    return (UserStep){.is_over = true};
}

void user_share_unsent(Feed *feed, uint64_t count, uint64_t *by_journey, uint64_t *by_entry)
{
    rotation_share_journeys(&feed->source->rotation, feed->unsent, count, by_journey);
    feed_share_unsent(feed, count, by_entry);
}
