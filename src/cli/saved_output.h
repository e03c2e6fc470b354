/* The output of the commands that read or gather results. */
#pragma once

#include "cli/command.h"

/*
 * The format to write: `chosen` if --format was given, and otherwise the one that the ending of
 * `path` stands for, if it is among `words`, such as "text|json". `path` may be NULL.
 */
unsigned saved_output_format(const Invocation *invocation, const char *words, unsigned chosen,
                             const char *path);

/* Refuses an output, which may be NULL, that is one of the command's operands. */
bool saved_output_check(const Invocation *invocation, const char *path, Error *error);
