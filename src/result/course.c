#include "result/course.h"

#include <math.h>

#include "base/bounds.h"

void course_slot_add(CourseSlot *sum, CourseSlot part)
{
    sum->ok += part.ok;
    sum->not_ok += part.not_ok;
    sum->ok_sum_us += part.ok_sum_us;
}

void course_record(Course *course, int64_t due_ns, CourseSlot requests)
{
    double slot = COURSE_SLOTS * sqrt((double)due_ns / (double)course->length_ns);
    course_slot_add(&course->slots[slot < COURSE_SLOTS ? (unsigned)slot : COURSE_SLOTS - 1],
                    requests);
}

int64_t course_slot_end_ns(const Course *course, unsigned slot)
{
    double root = (double)(slot + 1) / COURSE_SLOTS;
    return llround(root * root * (double)course->length_ns);
}

void course_add(Course *sum, const Course *part)
{
    sum->length_ns = max_ns(sum->length_ns, part->length_ns);
    for (unsigned i = 0; i < COURSE_SLOTS; i++)
        course_slot_add(&sum->slots[i], part->slots[i]);
}
