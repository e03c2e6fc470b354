/* Carries the questions of gRPC's reflection, which come before a run. */
#pragma once

#include "load/plan.h"
#include "request/grpc/reflection.h"

typedef struct {
    const PlanOrigin *origins;
    int64_t timeout_ns;        /* for each question */
    bool (*interrupted)(void); /* optional: whether a signal has asked to give up */
} Reflector;

/* A ReflectionSend for a Reflector. There are few questions, so each has its own connection. */
bool reflector_send(void *reflector, const Request *request, ReflectionAnswer *answer,
                    Error *error);
