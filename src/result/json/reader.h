/*
 * Checked access to JSON from a file. The first fault is kept with the path of its key, and every
 * call gives a harmless value after a fault, so a caller reads on and looks at `failed` once.
 */
#pragma once

#include "result/json/layout.h"

/* Above any run's, and small enough that the most shards add up without overflow. */
#define READER_MAX_COUNT (UINT64_C(1) << 47)

typedef struct {
    Error *error;
    bool failed;
    size_t histogram_bytes; /* so far: a short text can stand for a large histogram */
} Reader;

/* A place in the document. `value` is NULL where there is nothing. */
typedef struct Node {
    Reader *reader;
    json_t *value;
    const struct Node *parent; /* must outlive this one */
    const char *key;           /* or NULL, in an array */
    size_t index;
} Node;

Node node_member(const Node *object, const char *key);
Node node_item(const Node *array, size_t index);

/* Records a fault, unless `holds`: the node's path, then the complaint. Returns `holds`. */
bool node_require(const Node *node, bool holds, const char *complaint);

bool node_is_null(const Node *node); /* or missing */
bool node_flag(const Node *node);
uint64_t node_count(const Node *node, uint64_t most);
double node_number(const Node *node); /* not negative; NAN for null or missing */
char *node_text(const Node *node);    /* printable, for free(); NULL for null or missing */
Span node_span(const Node *node);     /* as it is */
size_t node_length(const Node *array, size_t most);
unsigned node_choice(const Node *node, const char *const *words, unsigned count);

/* A copy in which every key and string is printable. */
json_t *node_printable_copy(const Node *node);

/* Reads an object's members into the struct at `owner`. */
void node_members(const Node *object, const Member *fields, void *owner);

uint64_t node_count_at(const Node *object, const char *key, uint64_t most);

/* A histogram with its summary, which has the exact minimum and maximum that the encoding lacks. */
void node_distribution(const Node *summary, const Node *encoded, uint64_t most,
                       Histogram *histogram);

/* Decodes a histogram, given as `encoded` in this node, of at most `most` samples. */
void node_histogram(const Node *node, Span encoded, uint64_t most, Histogram *histogram);
