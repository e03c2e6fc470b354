/* Help for people who type another load tester's flags. */
#pragma once

#include "cli/command.h"

/* Flags of wrk2 and gcannon that are accepted and change nothing. */
extern const OptionGroup OTHER_TOOLS_OPTIONS;

/* Our long name for another tool's flag (without its dashes), or NULL. */
const char *other_tools_translate(Span name);

/* What to say of another tool's flag that has no plain translation, or NULL. */
const char *other_tools_hint(Span name);

/* Adds to the error for a bad value of this letter's option, if it looks meant for another tool. */
void other_tools_explain_value(int letter, const char *text, Error *error);

/* Refuses -s, -b and -m where they can only be meant as gcannon's or h2load's. */
bool other_tools_check(const Invocation *invocation, Error *error);
