/* A call's body: from JSON to its messages. For this folder. */
#pragma once

#include "request/grpc/call.h"

/* Checks the pattern's body against the call's input, and encodes what does not vary. */
bool grpc_prepare_body(const Catalog *catalog, const Pattern *pattern, Buffer *missing_type,
                       Error *error);
