/* The directives in a .http file's comments. */
#include <math.h>
#include <stdlib.h>

#include "base/bounds.h"
#include "base/memory.h"
#include "base/suggest.h"
#include "base/units.h"
#include "request/formats/mix_reader.h"
#include "request/formats/request_line.h"

enum { MAX_WEIGHT = 1000 * 1000 };

bool mix_is_comment(Span line)
{
    return span_starts_with(line, SPAN("#")) || span_starts_with(line, SPAN("//"));
}

static void skip(Span *text, const char *characters)
{
    while (text->length && input_is_one_of(*text->data, characters))
        span_take(text, 1);
}

static Span take_word(Span *text)
{
    Span word = input_take_until(text, " \t=:");
    skip(text, " \t=:");
    return word;
}

static bool read_weight(Span value, uint32_t *weight, Error *error)
{
    if (value.length && value.data[value.length - 1] == '%')
        value.length--;
    char *text = span_copy(span_trim(value));
    double number = 0;
    bool ok = units_parse_count(text, &number) && number <= MAX_WEIGHT &&
              fabs(number * 1000 - round(number * 1000)) < 1e-6;
    free(text);
    *weight = ok ? (uint32_t)round(number * 1000) : 0;
    return ok ||
           error_set(error, "@weight takes a number from 0 to %d, with at most three decimals",
                     MAX_WEIGHT);
}

static bool read_expect(Span value, Expectation *expectation, Error *error)
{
    Span text = value, kind = take_word(&text);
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

static bool is_tag(Span tag, const char *name)
{
    return span_equal_nocase(tag, span_of(name));
}

/*
 * The editors pass over a tag that they do not know, such as @author, and so does this. A tag is
 * refused where that would change the load: it is a misspelt directive, or some client obeys it.
 */
static bool check_other_tag(Span tag, Error *error)
{
    static const char *const OBEYED_ELSEWHERE[] = {"@prompt",   "@timeout", "@connection-timeout",
                                                   "@disabled", "@import",  "@ref",
                                                   "@forceRef", "@loop",    "@sleep",
                                                   "@capture",  "@think",   "@repeat",
                                                   "@chance",   "@once"};
    for (size_t i = 0; i < COUNT_OF(OBEYED_ELSEWHERE); i++)
        if (is_tag(tag, OBEYED_ELSEWHERE[i]))
            return error_set(error, "%.*s is not supported; there are @name, @weight and @expect",
                             SPAN_ARGS(tag));
    /* Only as much as a directive's length is judged, so that "@expect-body" is caught too. */
    Suggestion meant = {.typed = {tag.data, min_u64(tag.length, strlen("@expect"))}};
    suggest_offer(&meant, "@weight");
    suggest_offer(&meant, "@expect");
    return !meant.best || error_set(error, "%.*s is not a directive; did you mean %s?",
                                    SPAN_ARGS(tag), meant.best);
}

bool mix_read_comment(MixReader *reader, MixBlock *block, Span comment)
{
    skip(&comment, span_starts_with(comment, SPAN("#")) ? "#" : "/");
    comment = span_trim(comment);
    bool is_stray = reader->lines.number > block->last_line;
    if (request_line_is_unmistakable(comment))
        block->stray_line = 0; /* those directives were for this request, now commented out */
    if (!span_starts_with(comment, SPAN("@")))
        return true;
    Span value = comment, tag = take_word(&value);
    if (!is_tag(tag, "@name") && !is_tag(tag, "@weight") && !is_tag(tag, "@expect")) {
        span_take(&comment, tag.length);
        bool is_disabled_variable = span_starts_with(span_trim(comment), SPAN("="));
        block->forbids_encoding |= !is_stray && is_tag(tag, "@no-auto-encoding");
        return is_stray || is_disabled_variable || check_other_tag(tag, reader->error);
    }
    if (is_stray) {
        block->stray_line = block->stray_line ? block->stray_line : reader->lines.number;
        return true;
    }
    if (is_tag(tag, "@name"))
        return read_name(reader, block, value);
    return mix_expand(reader, &value) &&
           (is_tag(tag, "@weight") ? read_weight(value, &block->weight, reader->error)
                                   : read_expect(value, &block->expectation, reader->error));
}
