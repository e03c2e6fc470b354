/* --journey: which files there are, their weights, and their names. */
#include <stdlib.h>

#include "base/memory.h"
#include "base/text.h"
#include "request/formats/mix_reader.h"

/* Splits FILE[:WEIGHT]. What follows the last colon is a weight if it begins as a number does. */
static char *parse_argument(const char *argument, uint32_t *weight, Error *error)
{
    const char *colon = strrchr(argument, ':');
    *weight = 1000;
    if (!colon || colon[strspn(colon, ":0123456789.%-")])
        return span_copy(span_of(argument));
    if (mix_parse_weight(span_of(colon + 1), weight))
        return span_copy((Span){argument, (size_t)(colon - argument)});
    error_format(
        error, "--journey %s: a weight is a number from 0 to 1000000, with at most three decimals",
        argument);
    return NULL;
}

static bool is_taken(const Catalog *catalog, const char *name)
{
    for (unsigned i = 0; i < catalog->journey_count; i++)
        if (strcmp(catalog->journey_names[i], name) == 0)
            return true;
    return false;
}

/* The file's name without its folder or ending, and with a number if another journey has that. */
static char *name_for(const Catalog *catalog, const char *path)
{
    const char *slash = strrchr(path, '/'), *start = slash ? slash + 1 : path,
               *dot = strrchr(start, '.');
    char *stem =
        text_printable(dot && dot > start ? (Span){start, (size_t)(dot - start)} : span_of(start));
    char *name = span_copy(span_of(stem));
    for (unsigned number = 2; is_taken(catalog, name); number++) {
        free(name);
        name = memory_printf("%s (%u)", stem, number);
    }
    free(stem);
    return name;
}

/* With a fixed number of users, each goes round again, and must then have something to send. */
static bool check_later_passes(const Catalog *catalog, const Journey *journey, const char *path,
                               Error *error)
{
    for (uint32_t i = 0; i < journey->step_count; i++)
        if (!catalog->patterns[catalog->items[journey->first_item + i].pattern].step.once)
            return true;
    return catalog->spec->paced || error_set(error,
                                             "every step of %s has @once, so a user's second pass "
                                             "would be empty: give a rate with -R",
                                             path);
}

/* Takes the path. */
static bool add_journey(Catalog *catalog, char *path, uint32_t weight, Error *error)
{
    if (catalog->journey_count == SOURCE_MAX_JOURNEYS) {
        free(path);
        return error_set(error, "more than the limit of %d journeys", SOURCE_MAX_JOURNEYS);
    }
    catalog->journey_names[catalog->journey_count] = name_for(catalog, path);
    catalog->journey_paths[catalog->journey_count] = path;
    Journey *journey = &catalog->journeys[catalog->journey_count++];
    *journey = (Journey){.first_item = (uint32_t)catalog->item_count, .weight = weight};
    if (!mix_read(catalog, path, error))
        return false;
    journey->step_count = (uint32_t)catalog->item_count - journey->first_item;
    catalog->items[journey->first_item].weight = weight;
    return check_later_passes(catalog, journey, path, error);
}

static bool holds_variable(Span text)
{
    while (text.length && !gaps_mark_length(text))
        span_take(&text, 1);
    return text.length > 0;
}

static bool any_holds_variable(Strings texts)
{
    for (size_t i = 0; i < texts.count; i++)
        if (holds_variable(span_of(texts.items[i])))
            return true;
    return false;
}

/* These options apply to every step, the first too, which comes before anything is captured. */
static bool check_options(const Catalog *catalog, Error *error)
{
    const SourceSpec *spec = catalog->spec;
    return spec->literal ||
           !(holds_variable(buffer_span(&catalog->fields)) ||
             any_holds_variable(spec->expect_json) || any_holds_variable(spec->expect_headers)) ||
           error_set(error, "a {{variable}} works in a journey's file, and not in a header or a "
                            "check on the command line");
}

bool journeys_read(Catalog *catalog, Error *error)
{
    if (!check_options(catalog, error))
        return false;
    Strings arguments = catalog->spec->journeys;
    for (size_t i = 0; i < arguments.count; i++) {
        uint32_t weight = 0;
        char *path = parse_argument(arguments.items[i], &weight, error);
        if (path && !weight)
            free(path);
        else if (!path || !add_journey(catalog, path, weight, error))
            return false;
    }
    return catalog->journey_count || error_set(error, "no --journey has a weight above 0");
}

char *journeys_first_path(const SourceSpec *spec, Error *error)
{
    for (size_t i = 0; i < spec->journeys.count; i++) {
        uint32_t weight = 0;
        char *path = parse_argument(spec->journeys.items[i], &weight, error);
        if (!path || weight)
            return path;
        free(path);
    }
    error_format(error, "no --journey has a weight above 0");
    return NULL;
}
