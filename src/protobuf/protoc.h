/* Descriptors from a .proto file. Google's compiler makes them, so it must be on the PATH. */
#pragma once

#include "base/buffer.h"
#include "base/error.h"

/*
 * Appends the descriptor set of a file and of all that it imports. Imports are looked for in the
 * given folders, then in the file's own, and then in the current one.
 */
bool protoc_compile(const char *name, const char *const *folders, size_t folder_count, Buffer *set,
                    Error *error);
