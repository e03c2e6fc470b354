/* Asking a server for the descriptors of the methods that a source calls. */
#pragma once

#include "proto/request.h"
#include "request/source.h"

/* A whole response. */
typedef struct {
    unsigned status;
    Buffer fields; /* with the trailers: "Name: value\r\n" each */
    Buffer body;
} ReflectionAnswer;

/* Sends a request to its origin over HTTP/2, and fills an empty answer. */
typedef bool ReflectionSend(void *self, const Request *request, ReflectionAnswer *answer,
                            Error *error);

typedef enum {
    REFLECTION_DONE,
    REFLECTION_UNANSWERED, /* a server could not be reached, or its answer made no sense */
    REFLECTION_BAD_INPUT,  /* a method is unknown, a body does not fit, or there is no reflection */
} ReflectionResult;

/* Call it before a source's first run. It sends nothing if each gRPC call has its descriptor. */
ReflectionResult source_reflect(Source *source, ReflectionSend *send, void *self, Error *error);
