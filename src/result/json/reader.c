#include "result/json/reader.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/text.h"

enum { HISTOGRAMS_LIMIT_BYTES = 1 << 30, SETTINGS_MAX_NESTING = 8 };

Node node_member(const Node *object, const char *key)
{
    node_require(object, json_is_object(object->value), "must be an object");
    return (Node){object->reader, json_object_get(object->value, key), object, key, 0};
}

Node node_item(const Node *array, size_t index)
{
    return (Node){array->reader, json_array_get(array->value, index), array, NULL, index};
}

static void append_path(Buffer *path, const Node *node)
{
    if (!node->parent)
        return;
    append_path(path, node->parent);
    if (node->key)
        buffer_printf(path, "%s%s", path->length ? "." : "", node->key);
    else
        buffer_printf(path, "[%zu]", node->index);
}

bool node_require(const Node *node, bool holds, const char *complaint)
{
    if (holds || node->reader->failed)
        return holds;
    Buffer path = {0};
    append_path(&path, node);
    error_format(node->reader->error, "%s %s", buffer_text(&path),
                 node->value ? complaint : "is missing");
    buffer_free(&path);
    node->reader->failed = true;
    return false;
}

bool node_is_null(const Node *node)
{
    return !node->value || json_is_null(node->value);
}

bool node_flag(const Node *node)
{
    node_require(node, json_is_boolean(node->value), "must be true or false");
    return json_is_true(node->value);
}

/* Tools such as jq write a large whole number back as a real one. */
static int64_t whole_number(const Node *node)
{
    double value = json_number_value(node->value);
    bool is_whole = json_is_number(node->value) && value == round(value) && fabs(value) < 0x1p62;
    if (!node_require(node, is_whole, "must be a whole number within range"))
        return 0;
    return json_is_integer(node->value) ? json_integer_value(node->value) : (int64_t)value;
}

uint64_t node_count(const Node *node, uint64_t most)
{
    int64_t value = whole_number(node);
    bool fits = value >= 0 && (uint64_t)value <= most;
    return node_require(node, fits, "is out of range") ? (uint64_t)value : 0;
}

double node_number(const Node *node)
{
    double value = json_number_value(node->value);
    bool fits = json_is_number(node->value) && value >= 0 && value < 1e30;
    node_require(node, fits || node_is_null(node), "must be null or a number, not negative");
    return fits ? value : NAN;
}

Span node_span(const Node *node)
{
    node_require(node, json_is_string(node->value), "must be text");
    return (Span){json_string_value(node->value), json_string_length(node->value)};
}

char *node_text(const Node *node)
{
    return node_is_null(node) ? NULL : text_printable(node_span(node));
}

size_t node_length(const Node *array, size_t most)
{
    size_t length = json_array_size(array->value);
    node_require(array, json_is_array(array->value), "must be an array");
    return node_require(array, length <= most, "has too many items") ? length : 0;
}

unsigned node_choice(const Node *node, const char *const *words, unsigned count)
{
    for (unsigned i = 0; i < count; i++)
        if (span_equal(node_span(node), span_of(words[i])))
            return i;
    node_require(node, false, "is not a known word");
    return 0;
}

static json_t *printable_copy(const Node *top, json_t *value, unsigned nesting)
{
    if (!node_require(top, nesting <= SETTINGS_MAX_NESTING, "is nested too deeply"))
        return json_null();
    if (json_is_string(value))
        return json_of_text(json_string_value(value));
    if (json_is_array(value)) {
        json_t *copy = json_array();
        for (size_t i = 0; i < json_array_size(value); i++)
            json_array_append_new(copy, printable_copy(top, json_array_get(value, i), nesting + 1));
        return copy;
    }
    if (!json_is_object(value))
        return json_incref(value);
    json_t *copy = json_object();
    for (void *at = json_object_iter(value); at; at = json_object_iter_next(value, at)) {
        char *key = text_printable(span_of(json_object_iter_key(at)));
        json_object_set_new(copy, key,
                            printable_copy(top, json_object_iter_value(at), nesting + 1));
        free(key);
    }
    return copy;
}

json_t *node_printable_copy(const Node *node)
{
    return printable_copy(node, node->value, 0);
}

/* Cuts between characters, should the text be longer than the array. */
static void read_chars(const Node *node, char *array, size_t bytes)
{
    char *text = node_text(node);
    size_t length = text ? strnlen(text, bytes - 1) : 0;
    while (length && (text[length] & 0xc0) == 0x80)
        length--;
    snprintf(array, length + 1, "%s", text ? text : "");
    free(text);
}

void node_members(const Node *object, const Member *fields, void *owner)
{
    for (; fields->key; fields++) {
        Node node = node_member(object, fields->key);
        if (fields->is_optional && node_is_null(&node))
            continue;
        void *member = (char *)owner + fields->offset;
        switch (fields->type) {
        case MEMBER_FLAG:
            *(bool *)member = node_flag(&node);
            break;
        case MEMBER_U32:
            *(uint32_t *)member = (uint32_t)node_count(&node, UINT32_MAX);
            break;
        case MEMBER_U64:
            *(uint64_t *)member = node_count(&node, INT64_MAX);
            break;
        case MEMBER_I64:
            *(int64_t *)member = whole_number(&node);
            break;
        case MEMBER_NUMBER:
        case MEMBER_FIGURE:
            *(double *)member = node_number(&node);
            break;
        case MEMBER_TEXT:
            *(char **)member = node_text(&node);
            break;
        case MEMBER_CHARS:
            read_chars(&node, member, fields->bytes);
            break;
        }
    }
}

void node_histogram(const Node *node, Span encoded, uint64_t most, Histogram *histogram)
{
    Reader *reader = node->reader;
    if (reader->failed)
        return;
    Error fault;
    if (!histogram_decode(histogram, encoded, &fault)) {
        error_format(&fault, "cannot be decoded: %s", fault.text);
        node_require(node, false, fault.text);
    }
    node_require(node, histogram->total <= most, "has more samples than there were requests");
    reader->histogram_bytes += histogram->length * sizeof *histogram->counts;
    node_require(node, reader->histogram_bytes <= HISTOGRAMS_LIMIT_BYTES,
                 "takes the file's histograms past the limit of 1 GiB");
}

uint64_t node_count_at(const Node *object, const char *key, uint64_t most)
{
    Node node = node_member(object, key);
    return node_count(&node, most);
}

void node_distribution(const Node *summary, const Node *encoded, uint64_t most,
                       Histogram *histogram)
{
    node_histogram(encoded, node_span(encoded), most, histogram);
    if (!histogram->total)
        return;
    uint64_t min_us = node_count_at(summary, "min", HISTOGRAM_MAX_US);
    uint64_t max_us = node_count_at(summary, "max", HISTOGRAM_MAX_US);
    if (!node_require(summary,
                      min_us <= max_us &&
                          histogram_bucket(min_us) == histogram_bucket(histogram->min_us) &&
                          histogram_bucket(max_us) == histogram_bucket(histogram->max_us),
                      "does not agree with its histogram"))
        return;
    histogram->min_us = min_us;
    histogram->max_us = max_us;
}
