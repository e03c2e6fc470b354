/* --save-failures: a new file in a folder for each of a result's failures. */
#pragma once

#include "base/error.h"
#include "result/result.h"

/* Before any run: makes the folder if need be, and checks that it can be written. */
bool failures_open_folder(const char *folder, Error *error);

/*
 * Call before source_finish, which frees the bytes. It replaces no file, and leaves none that is
 * half written. `*saved` counts those that it made.
 */
bool failures_save(const char *folder, const Result *result, unsigned *saved, Error *error);
