/*
 * The words of command lines, as bash or Windows' cmd would pass them to a program. Nothing is run
 * or expanded: what would need that is refused.
 */
#pragma once

#include "base/buffer.h"
#include "base/error.h"

/* All zeros is none. */
typedef struct {
    Buffer *items;
    size_t count;
} ShellWords;

/* Whether the text is quoted for cmd, with carets. */
bool shell_is_cmd(Span text);

/* Takes the next command, which has no words if it is a blank line. */
bool shell_take_command(Span *rest, bool is_cmd, ShellWords *words, Error *error);

void shell_words_free(ShellWords *words);
