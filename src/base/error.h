/* Why something could not be done, as one line for a person. */
#pragma once

#include <stdbool.h>

typedef struct {
    char text[512]; /* no "tactus:", no full stop; may quote input, so print it through text.h */
} Error;

void error_format(Error *error, const char *format, ...) __attribute__((format(printf, 2, 3)));

/* Sets the text and gives false: `return error_set(error, "...")`. An argument may be the old text.
 */
#define error_set(...) (error_format(__VA_ARGS__), false)
