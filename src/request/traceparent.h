/* --trace, as far as it concerns a request's head. The protocols add the header as they send. */
#pragma once

#include "base/buffer.h"
#include "base/trace_id.h"

/* The head's first traceparent line, with its line ending; or an empty span. */
Span traceparent_find(Span head);

/* Makes a head that has been masked say what was sent. Nothing changes without an id. */
void traceparent_show(Buffer *head, TraceId id);
