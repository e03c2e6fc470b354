/* The directives in a .http file's comments. */
#include <math.h>
#include <stdlib.h>

#include "base/bounds.h"
#include "base/memory.h"
#include "base/suggest.h"
#include "base/units.h"
#include "request/formats/mix_reader.h"
#include "request/formats/request_line.h"

enum { MAX_WEIGHT = 1000 * 1000, MAX_THINK_S = 24 * 60 * 60 };

bool mix_is_comment(Span line)
{
    return span_starts_with(line, SPAN("#")) || span_starts_with(line, SPAN("//"));
}

static Span take_word(Span *text)
{
    Span word = input_take_until(text, " \t=:");
    input_skip(text, " \t=:");
    return word;
}

bool mix_parse_weight(Span value, uint32_t *weight)
{
    if (span_ends_with(value, SPAN("%")))
        value.length--;
    char *text = span_copy(span_trim(value));
    double number = 0;
    bool ok = units_parse_count(text, &number) && number <= MAX_WEIGHT &&
              fabs(number * 1000 - round(number * 1000)) < 1e-6;
    free(text);
    *weight = ok ? (uint32_t)round(number * 1000) : 0;
    return ok;
}

static bool read_weight(MixReader *reader, MixBlock *block, Span value)
{
    if (!mix_parse_weight(value, &block->weight))
        return error_set(reader->error,
                         "@weight takes a number from 0 to %d, with at most three decimals",
                         MAX_WEIGHT);
    return !reader->is_journey || !block->weight ||
           error_set(reader->error, "a journey's steps have no weights: use @chance or @repeat");
}

static bool read_expect(MixReader *reader, MixBlock *block, Span value)
{
    Expectation *expectation = &block->expectation;
    Error *error = reader->error;
    Span text = value, kind = take_word(&text);
    bool is_json = span_equal_nocase(kind, SPAN("json"));
    if (is_json || span_equal_nocase(kind, SPAN("header")))
        return (is_json ? lookups_expect_json : lookups_expect_header)(
                   &expectation->lookups, text, &reader->catalog->scope, error) &&
               (reader->is_journey || !lookups_vary(&expectation->lookups) ||
                error_set(error, "an expected value can have a placeholder only in a journey"));
    /* These are compared as they stand, so a value that varies would never match. */
    for (Span rest = text; rest.length; span_take(&rest, 1))
        if (gaps_find(&reader->catalog->scope.gaps, rest))
            return error_set(error,
                             "only @expect json and @expect header can hold a value that varies");
    if (span_equal_nocase(kind, SPAN("contains")))
        return expect_contains(expectation, text, error);
    bool echo = span_equal_nocase(kind, SPAN("echo")), body = span_equal_nocase(kind, SPAN("body"));
    if (!echo && !body)
        return expect_statuses(expectation, span_equal_nocase(kind, SPAN("status")) ? text : value,
                               error);
    if (expectation->echo || expectation->has_body)
        return error_set(error, "the request already has an @expect of its whole body");
    expectation->echo = echo;
    expectation->has_body = body;
    buffer_append(&expectation->body, text);
    return true;
}

static bool read_name(MixReader *reader, MixBlock *block, Span value)
{
    block->name.length = 0;
    buffer_append(&block->name, value);
    return value.length || error_set(reader->error, "@name needs a name");
}

static bool read_capture(MixReader *reader, MixBlock *block, Span value)
{
    Span name = take_word(&value);
    return captured_add(&reader->variables.captured, &block->expectation.lookups, name, value,
                        reader->error);
}

static bool parse_think_time(Span typed, int64_t *time_ns)
{
    char *text = span_copy(span_trim(typed));
    bool ok = units_parse_time(text, time_ns) && *time_ns <= MAX_THINK_S * NS_PER_S;
    free(text);
    return ok;
}

static bool read_think(MixReader *reader, MixBlock *block, Span value)
{
    Step *step = &block->step;
    Span least = span_take_before(&value, SPAN(".."));
    Span most = span_take(&value, strlen("..")).length ? value : least;
    return (parse_think_time(least, &step->think_min_ns) &&
            parse_think_time(most, &step->think_max_ns) &&
            step->think_min_ns <= step->think_max_ns) ||
           error_set(reader->error,
                     "@think takes a time of up to 24h, such as 2s, or a range, such as 1s..3s");
}

static bool read_repeat(MixReader *reader, MixBlock *block, Span value)
{
    uint64_t count = 0;
    if (!span_to_u64(value, &count) || !count || count > JOURNEY_MAX_REPEATS)
        return error_set(reader->error, "@repeat takes a whole number from 1 to %d",
                         JOURNEY_MAX_REPEATS);
    block->step.repeat = (uint32_t)count;
    reader->variables.captured.step_repeats = count > 1;
    return true;
}

static bool read_chance(MixReader *reader, MixBlock *block, Span value)
{
    char *text = span_copy(value);
    bool ok = units_parse_share(text, &block->step.chance) && block->step.chance <= 1;
    free(text);
    block->weight = block->step.chance > 0 ? block->weight : 0;
    return ok || error_set(reader->error, "@chance takes a share from 0%% to 100%%, such as 30%%");
}

static bool read_once(MixReader *reader, MixBlock *block, Span value)
{
    block->step.once = true;
    return !value.length || error_set(reader->error, "nothing may follow @once");
}

/* VS Code asks for the value. Here the command must have given it. */
static bool read_prompt(MixReader *reader, MixBlock *block, Span value)
{
    (void)block;
    Span name = take_word(&value);
    return variables_is_given(&reader->variables, name) ||
           error_set(reader->error, "@prompt asks no one: give --var %.*s=VALUE", SPAN_ARGS(name));
}

typedef struct {
    const char *tag;
    bool (*read)(MixReader *, MixBlock *, Span value);
    bool is_for_steps; /* it has no meaning in a mix */
    bool expands;      /* its value may hold variables */
    bool repeats;      /* a request may have several */
} Directive;

static const Directive DIRECTIVES[] = {
    {"@name", read_name, .repeats = true},
    {"@weight", read_weight, .expands = true, .repeats = true},
    {"@expect", read_expect, .expands = true, .repeats = true},
    {"@prompt", read_prompt, .repeats = true},
    {"@capture", read_capture, .is_for_steps = true, .repeats = true},
    {"@think", read_think, .is_for_steps = true, .expands = true},
    {"@repeat", read_repeat, .is_for_steps = true, .expands = true},
    {"@chance", read_chance, .is_for_steps = true, .expands = true},
    {"@once", read_once, .is_for_steps = true},
};

static bool is_tag(Span tag, const char *name)
{
    return span_equal_nocase(tag, span_of(name));
}

static const Directive *find_directive(Span tag)
{
    for (size_t i = 0; i < COUNT_OF(DIRECTIVES); i++)
        if (is_tag(tag, DIRECTIVES[i].tag))
            return &DIRECTIVES[i];
    return NULL;
}

static const char *guess_directive(const MixReader *reader, Span tag)
{
    /* Only as much as a directive's length is judged, so that "@expect-body" is caught too. */
    Suggestion meant = {.typed = {tag.data, min_u64(tag.length, strlen("@expect"))}};
    suggest_offer(&meant, "@weight");
    suggest_offer(&meant, "@expect");
    if (meant.best || !reader->is_journey || is_tag(tag, "@note"))
        return meant.best;
    for (size_t i = 0; i < COUNT_OF(DIRECTIVES); i++)
        if (DIRECTIVES[i].is_for_steps)
            suggest_offer(&meant, DIRECTIVES[i].tag);
    meant.typed = tag;
    suggest_offer(&meant, "@no-redirect");
    suggest_offer(&meant, "@no-cookie-jar");
    suggest_offer(&meant, "@no-cookies");
    return meant.best && strcmp(meant.best, "@no-cookies") == 0 ? "@no-cookie-jar" : meant.best;
}

/*
 * The editors pass over a tag that they do not know, such as @author, and so does this. A tag is
 * refused where that would change the load: it is a misspelt directive, or some client obeys it.
 */
static bool read_other_tag(MixReader *reader, MixBlock *block, Span tag)
{
    static const char *const OBEYED_ELSEWHERE[] = {
        "@timeout", "@connection-timeout", "@disabled", "@import",
        "@ref",     "@forceRef",           "@loop",     "@sleep"};
    if (INPUT_IS_AMONG(tag, OBEYED_ELSEWHERE))
        return error_set(
            reader->error, "%.*s is not supported; there are @name, @expect%s", SPAN_ARGS(tag),
            reader->is_journey ? ", @capture, @think, @repeat, @chance and @once" : " and @weight");
    const char *meant = NULL;
    if (is_tag(tag, "@no-auto-encoding"))
        block->forbids_encoding = true;
    else if (is_tag(tag, "@no-redirect"))
        block->step.follows = false;
    else if (is_tag(tag, "@no-cookie-jar"))
        block->step.keeps_cookies = false;
    else
        meant = guess_directive(reader, tag);
    return !meant || error_set(reader->error, "%.*s is not a directive; did you mean %s?",
                               SPAN_ARGS(tag), meant);
}

static bool read_directive(MixReader *reader, MixBlock *block, const Directive *directive,
                           Span value)
{
    unsigned bit = 1u << (directive - DIRECTIVES);
    if (directive->is_for_steps && !reader->is_journey)
        return error_set(reader->error, "%s is not supported in a mix: use --journey",
                         directive->tag);
    if (!directive->repeats && (block->directives & bit))
        return error_set(reader->error, "this step already has a %s", directive->tag);
    block->directives |= bit;
    /* A search for the file's server only needs to know which requests are left out. */
    if (!reader->catalog && directive->read != read_weight && directive->read != read_chance)
        return true;
    if (directive->expands && !mix_expand(reader, &value))
        return false;
    return directive->read(reader, block, value);
}

bool mix_read_comment(MixReader *reader, MixBlock *block, Span comment)
{
    input_skip(&comment, span_starts_with(comment, SPAN("#")) ? "#" : "/");
    comment = span_trim(comment);
    bool is_stray = reader->lines.number > block->last_line;
    if (request_line_is_unmistakable(comment))
        block->stray_line = 0; /* those directives were for this request, now commented out */
    if (!span_starts_with(comment, SPAN("@")))
        return true;
    Span value = comment, tag = take_word(&value);
    const Directive *directive = find_directive(tag);
    if (!directive) {
        span_take(&comment, tag.length);
        bool is_disabled_variable = span_starts_with(span_trim(comment), SPAN("="));
        return is_stray || is_disabled_variable || read_other_tag(reader, block, tag);
    }
    if (!is_stray)
        return read_directive(reader, block, directive, value);
    bool applies =
        directive->read != read_prompt && (reader->is_journey || !directive->is_for_steps);
    if (applies && !block->stray_line)
        block->stray_line = reader->lines.number;
    return true;
}
