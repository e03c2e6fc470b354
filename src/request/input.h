/* What the readers of request files share. */
#pragma once

#include "base/buffer.h"
#include "base/error.h"
#include "base/memory.h"

#define INPUT_MAX_FILE_BYTES ((size_t)256 << 20)

/* A text file, read line by line. */
typedef struct {
    const char *path;
    Buffer content;
    Span rest;
    size_t number; /* of the line last taken, from 1 */
} Lines;

/* Call lines_close after a failure too. */
bool lines_open(Lines *lines, const char *path, Error *error);
void lines_close(Lines *lines);

/* Takes the next line, without its LF or CRLF. */
bool lines_next(Lines *lines, Span *line);

/* Takes the next line that is neither blank nor a comment, trimmed. */
bool lines_next_filled(Lines *lines, Span *line);

/* Whether a trimmed line begins with "#" or "// ". */
bool input_is_comment(Span line);

/* Puts "path:line: " before the error's text, and gives false. */
bool input_blame(const char *path, size_t line, Error *error);

/* Appends what TEXT, @FILE, @- or @@TEXT stands for. */
bool input_read_argument(const char *argument, Buffer *out, Error *error);

/* The FILE of such an argument, or NULL. */
const char *input_argument_path(const char *argument);

bool input_is_utf8(Span text);

/* Refuses text in another encoding, whose letters would be sent as the wrong bytes. */
bool input_check_utf8(Span text, Error *error);

static inline bool input_is_one_of(char byte, const char *characters)
{
    return byte && strchr(characters, byte);
}

static inline bool input_starts_with_nocase(Span text, const char *prefix)
{
    return span_equal_nocase(span_take(&text, strlen(prefix)), span_of(prefix));
}

static inline bool input_holds(Span text, char byte)
{
    return text.length && memchr(text.data, byte, text.length);
}

bool input_contains_nocase(Span text, Span part);

/* Whether the word is one of an array of strings, in any letter case. */
#define INPUT_IS_AMONG(word, array) input_is_among(word, array, COUNT_OF(array))
bool input_is_among(Span word, const char *const *names, size_t count);

/* Drops any of these characters from the front. */
void input_skip(Span *rest, const char *characters);

/* Takes the bytes before the first of `stops`. */
Span input_take_until(Span *rest, const char *stops);

/* Makes room for item number `count` in an array that has only ever grown through this. */
void *input_grow(void *items, size_t count, size_t item_bytes) __attribute__((returns_nonnull));
