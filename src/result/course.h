/*
 * How a stage's requests fared, by when they were due, to tell when a server had recovered. That
 * may take a second of an hour's stage, so the slots are short at its start and grow longer: slot n
 * begins (n / COURSE_SLOTS) squared of the way through. Those of threads and shards add up.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

enum { COURSE_SLOTS = 128 };

typedef struct {
    uint64_t ok, not_ok;
    uint64_t ok_sum_us; /* of their latencies */
} CourseSlot;

/* Set the length, which is the stage's as planned, and zero the rest. */
typedef struct {
    int64_t length_ns;
    CourseSlot slots[COURSE_SLOTS];
} Course;

void course_slot_add(CourseSlot *sum, CourseSlot part);

/* Counts requests that were due this long after the stage began. */
void course_record(Course *course, int64_t due_ns, CourseSlot requests);

int64_t course_slot_end_ns(const Course *course, unsigned slot);

void course_add(Course *sum, const Course *part);
