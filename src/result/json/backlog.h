/* The backlogs and a stage's course, as they are under `detail` in a result. */
#pragma once

#include "result/json/reader.h"

void json_add_backlogs(json_t *detail, const Tally *tally, const Backlog *backlog,
                       const Backlog *starts);

/* False if `detail` has no backlog. */
bool node_backlogs(const Node *detail, const Tally *tally, Backlog *backlog, Backlog *starts);

json_t *json_of_courses(const Courses *courses);

/* Call it once the stage's ledger and entries have been read. */
void node_courses(const Node *node, Result *stage);

/*
 * A result of tactus 0.1 has no backlog, but its timeline and its rate_ratio say nearly the same.
 * Call it once the rest has been read.
 */
void backlog_from_timeline(Result *result);
