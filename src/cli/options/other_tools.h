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

/* Refuses a long option with one dash, as Go's tools take them, which would be read as letters. */
bool other_tools_check_dashes(const Invocation *invocation, const char *word, Error *error);

/* Refuses our options where they can only be meant as another tool's. */
bool other_tools_check(const Invocation *invocation, Error *error);
