/* What a request in HTTP/1.1's syntax says of itself, and whether it is well-formed. */
#pragma once

#include "base/error.h"
#include "proto/request.h"

/* Sets `is_head`, `is_connect`, `idempotent` and `closes` from the head. */
void message_read_head(Request *request);

/* Whether many servers answer 411 to this method without a length. */
bool message_anticipates_body(Span method);

/* Whether it is GET or HEAD, with which a body is most likely a slip. */
bool message_only_reads(Span method);

/*
 * Takes one well-formed request from the front of `*rest`. A chunked body keeps its framing, and
 * sets `*chunked`.
 */
bool message_take(Span *rest, Request *request, bool *chunked, Error *error);

/* Whether HTTP/2 can carry what this head asks for. */
bool message_check_http2(Span head, Error *error);
