/* The small text files of /proc and /sys. A path is relative to the open folder, or AT_FDCWD. */
#pragma once

#include <fcntl.h>
#include <stdbool.h>
#include <string.h>

typedef struct {
    char text[4096];
} KernelText;

/* Reads as much as fits. False with errno. */
bool kernel_file_read(int folder, const char *path, KernelText *content);

/* The number after `key` at the start of a line ("" for the file's first), or NAN with errno. */
double kernel_file_number(int folder, const char *path, const char *key);
