/* Gates on a saved result, judged as the command that made it would have judged them. */
#pragma once

#include "result/json/json.h"

/*
 * Replaces the checks that the file has by those of these gates, in `saved` and in its `document`,
 * which may be NULL. Refuses a search, and a gate on something that the run did not have.
 */
bool saved_gates_judge(const Gates *gates, Saved *saved, json_t *document, Error *error);
