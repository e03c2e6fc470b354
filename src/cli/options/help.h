/* The commands and their options, described for people and for shells. All append to `out`. */
#pragma once

#include "cli/command.h"

void help_print(Buffer *out, const Command *command, bool colour);

void help_man_page(Buffer *out);
void help_markdown(Buffer *out);

void help_bash(Buffer *out);
void help_zsh(Buffer *out);
void help_fish(Buffer *out);

/* What those share. */

typedef struct {
    const char *term, *meaning;
} HelpTerm;

/* Each ends with a term that is NULL. */
extern const HelpTerm HELP_VALUES[], HELP_EXIT_CODES[], HELP_ENVIRONMENT[];

/* Every command by rank, the run first, then NULL. For free(). */
const Command **help_commands(void);

/* "tactus bench PROFILE [URL] [options]". This and the next two are new strings, for free(). */
char *help_usage(const Command *command);

/* "-c, --connections N" */
char *help_spelling(const Option *option);

/* The row's help, with its default and, if asked, its limits. */
char *help_meaning(const Option *option, bool with_limits);

/* Whether a reference describes this option under the run, rather than under this command. */
bool help_is_borrowed(const Command *command, const OfferedOption *offered);

/* A sentence that says which options those are, or NULL if there is none. For free(). */
char *help_borrowed(const Command *command);
