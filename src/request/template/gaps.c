#include "request/template/gaps.h"

#include <ctype.h>
#include <stdlib.h>

#include "base/memory.h"
#include "request/input.h"

static bool is_plain(char byte)
{
    return isalnum((unsigned char)byte) || input_is_one_of(byte, "$._-");
}

size_t gaps_mark_length(Span text)
{
    if (!span_equal(span_take(&text, 2), SPAN("{{")))
        return 0;
    size_t length = 0;
    while (length < text.length && is_plain(text.data[length]))
        length++;
    span_take(&text, length);
    return length && span_starts_with(text, SPAN("}}")) ? length + 4 : 0;
}

static json_t *new_mark(const Gaps *gaps, Span name)
{
    Buffer mark = {0};
    buffer_append(&mark, SPAN("{{"));
    for (size_t i = 0; i < name.length; i++)
        buffer_append(&mark, is_plain(name.data[i]) ? (Span){name.data + i, 1} : SPAN("_"));
    size_t stem_bytes = mark.length;
    buffer_append(&mark, SPAN("}}"));
    for (size_t number = gaps->count; gaps_find(gaps, buffer_span(&mark)); number++) {
        mark.length = stem_bytes;
        buffer_printf(&mark, "_%zu}}", number);
    }
    json_t *text = memory_checked(json_stringn(mark.data, mark.length));
    buffer_free(&mark);
    return text;
}

void gaps_declare(Gaps *gaps, Span name, Gap gap, Buffer *out)
{
    if (!gaps->marks) {
        gaps->marks = memory_checked(json_object());
        gaps->numbers = memory_checked(json_object());
    }
    json_t *mark = json_object_getn(gaps->marks, name.data, name.length);
    if (!mark) {
        mark = new_mark(gaps, name);
        json_object_setn_new_nocheck(gaps->marks, name.data, name.length, mark);
    }
    json_object_set_new(gaps->numbers, json_string_value(mark),
                        json_integer((json_int_t)gaps->count));
    gaps->items = input_grow(gaps->items, gaps->count, sizeof(Gap *));
    gaps->items[gaps->count] = memory_new(1, sizeof gap);
    *gaps->items[gaps->count++] = gap;
    buffer_append(out, span_of(json_string_value(mark)));
}

const Gap *gaps_find(const Gaps *gaps, Span text)
{
    size_t length = gaps->numbers ? gaps_mark_length(text) : 0;
    json_t *number = length ? json_object_getn(gaps->numbers, text.data, length) : NULL;
    return number ? gaps->items[json_integer_value(number)] : NULL;
}

void gaps_forget(Gaps *gaps)
{
    json_decref(gaps->marks);
    json_decref(gaps->numbers);
    gaps->marks = gaps->numbers = NULL;
}

void gaps_free(Gaps *gaps)
{
    gaps_forget(gaps);
    for (size_t i = 0; i < gaps->count; i++) {
        free(gaps->items[i]->initial);
        free(gaps->items[i]);
    }
    free(gaps->items);
    *gaps = (Gaps){0};
}
