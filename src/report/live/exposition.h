/* The figures of a process's runs so far, and their text in Prometheus's format 0.0.4. No I/O. */
#pragma once

#include "load/run.h"

typedef struct Exposition Exposition;

/* What says whose figures they are. It is copied. */
typedef struct {
    const json_t *tags;      /* a label each, on every series; may be NULL */
    const char *url, *title; /* the title may be NULL */
    uint32_t shard_index, shard_count;
} ExpositionLabels;

/* Whether a tag may have this name: Prometheus allows it, and no series has such a label already.
 */
bool exposition_check_label(Span name, Error *error);

Exposition *exposition_new(const ExpositionLabels *labels);
void exposition_free(Exposition *exposition);

/* Counters go on from one run to the next, which must have the same entries. */
void exposition_start(Exposition *exposition, const RunStart *start);
void exposition_add(Exposition *exposition, const RunInterval *interval);

void exposition_write(const Exposition *exposition, Buffer *out);
