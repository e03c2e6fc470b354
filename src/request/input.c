#include "request/input.h"

#include <jansson.h>

#include "base/file.h"
#include "base/memory.h"
#include "request/source.h"

bool lines_open(Lines *lines, const char *path, Error *error)
{
    *lines = (Lines){.path = path};
    if (!file_read_text(path, INPUT_MAX_FILE_BYTES, &lines->content, &lines->rest, error))
        return false;
    /* Excel's "CSV (Macintosh)" ends its lines in a bare CR. */
    if (!input_holds(lines->rest, '\n'))
        for (size_t i = 0; i < lines->content.length; i++)
            if (lines->content.data[i] == '\r')
                lines->content.data[i] = '\n';
    return true;
}

void lines_close(Lines *lines)
{
    buffer_free(&lines->content);
}

bool lines_next(Lines *lines, Span *line)
{
    if (!lines->rest.length)
        return false;
    *line = span_cut(&lines->rest, '\n');
    if (line->length && line->data[line->length - 1] == '\r')
        line->length--;
    lines->number++;
    return true;
}

bool lines_next_filled(Lines *lines, Span *line)
{
    while (lines_next(lines, line)) {
        *line = span_trim(*line);
        if (line->length && !input_is_comment(*line))
            return true;
    }
    return false;
}

bool input_is_comment(Span line)
{
    return span_starts_with(line, SPAN("#")) || span_starts_with(line, SPAN("// "));
}

bool input_blame(const char *path, size_t line, Error *error)
{
    return error_set(error, "%s:%zu: %s", path, line, error->text);
}

const char *input_argument_path(const char *argument)
{
    return argument[0] == '@' && argument[1] != '@' ? argument + 1 : NULL;
}

bool input_read_argument(const char *argument, Buffer *out, Error *error)
{
    const char *path = input_argument_path(argument);
    if (path)
        return file_read(path, SOURCE_MAX_BODY_BYTES, out, error);
    buffer_append(out, span_of(argument + (argument[0] == '@')));
    return true;
}

bool input_is_utf8(Span text)
{
    json_t *string = json_stringn(text.length ? text.data : "", text.length);
    bool valid = string != NULL;
    json_decref(string);
    return valid;
}

bool input_check_utf8(Span text, Error *error)
{
    return input_is_utf8(text) || error_set(error, "the text is not UTF-8: save the file as UTF-8");
}

bool input_contains_nocase(Span text, Span part)
{
    for (; part.length && text.length >= part.length; span_take(&text, 1))
        if ((*text.data | 0x20) == (*part.data | 0x20) && /* a quick test of the first letter */
            span_equal_nocase((Span){text.data, part.length}, part))
            return true;
    return !part.length;
}

bool input_is_among(Span word, const char *const *names, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (span_equal_nocase(word, span_of(names[i])))
            return true;
    return false;
}

void input_skip(Span *rest, const char *characters)
{
    while (rest->length && input_is_one_of(*rest->data, characters))
        span_take(rest, 1);
}

Span input_take_until(Span *rest, const char *stops)
{
    size_t length = 0;
    while (length < rest->length && !input_is_one_of(rest->data[length], stops))
        length++;
    return span_take(rest, length);
}

void *input_grow(void *items, size_t count, size_t item_bytes)
{
    bool full = (count & (count - 1)) == 0;
    return full ? memory_resize(items, count ? 2 * count : 1, item_bytes) : items;
}
