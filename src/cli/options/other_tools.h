/* Help for people who type another load tester's flags. */
#pragma once

#include "cli/command.h"

/* Flags of wrk2 and gcannon that are accepted and change nothing. */
extern const OptionGroup OTHER_TOOLS_OPTIONS;

/* Our long name for another tool's flag (without its dashes), or NULL. */
const char *other_tools_translate(Span name);

/* Adds to the error for a bad -R, if its text looks like gcannon's list of files. */
void other_tools_explain_rate(const char *text, Error *error);

/* Refuses -s and -b where they can only be meant as gcannon's. */
bool other_tools_check(const Invocation *invocation, Error *error);
