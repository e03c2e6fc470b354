/* Numbers in the small text files of /proc and /sys. */
#pragma once

#include "base/error.h"

enum { KERNEL_FILE_LIMIT_BYTES = 64 * 1024 };

/*
 * The number after `key` at the start of a line ("" for the first line) of the file whose path is
 * formatted as by printf. NAN with an error if there is none.
 */
double kernel_file_number(const char *key, Error *error, const char *format, ...)
    __attribute__((format(printf, 3, 4)));
