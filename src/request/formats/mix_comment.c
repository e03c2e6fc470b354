/* The directives in a .http file's comments. */
#include <math.h>
#include <stdlib.h>

#include "base/memory.h"
#include "base/units.h"
#include "request/formats/mix_reader.h"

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

bool mix_read_comment(MixReader *reader, MixBlock *block, Span comment)
{
    /* These ask an editor for what tactus does anyway. */
    static const char *const HARMLESS[] = {"@no-redirect", "@no-cookie-jar", "@no-log",
                                           "@no-auto-encoding", "@note"};
    skip(&comment, "#/ \t");
    if (!span_starts_with(comment, SPAN("@")))
        return true;
    Span after_name = comment, directive = take_word(&comment);
    span_take(&after_name, directive.length);
    if (span_equal_nocase(directive, SPAN("@name"))) {
        block->name.length = 0;
        buffer_append(&block->name, comment);
        return comment.length || error_set(reader->error, "@name needs a name");
    }
    if (span_equal_nocase(directive, SPAN("@weight")))
        return mix_expand(reader, &comment) && read_weight(comment, &block->weight, reader->error);
    if (span_equal_nocase(directive, SPAN("@expect")))
        return mix_expand(reader, &comment) &&
               read_expect(comment, &block->expectation, reader->error);
    for (size_t i = 0; i < COUNT_OF(HARMLESS); i++)
        if (span_equal_nocase(directive, span_of(HARMLESS[i])))
            return true;
    bool is_disabled_variable = span_starts_with(span_trim(after_name), SPAN("="));
    return is_disabled_variable ||
           error_set(reader->error, "%.*s is not supported; there are @name, @weight and @expect",
                     SPAN_ARGS(directive));
}
