/* The contracts: what each check sends, and what must come back. No I/O. */
#pragma once

#include "bench/validation/probe.h"

/* One check. */
typedef struct {
    const char *name;
    unsigned requests; /* each a fresh one; 0 for the check of ALPN, which sends none */
    size_t body_bytes; /* of an echo */
    bool post;         /* of a sum; an echo always is */
    bool chunked, split, lower_case;
    bool one_connection; /* all the requests must share it */
    bool plain_text;     /* the response's type must be text/plain */
} Trial;

typedef struct {
    const char *name;
    bool echoes; /* otherwise it sums */
    const Trial *trials;
    size_t trial_count;
} Contract;

/* NULL with an error that names those that there are. */
const Contract *contract_find(const char *name, Error *error);

/* One request of a trial, and the body that answers it. */
typedef struct {
    ProbeRequest request;
    Buffer answer;
} Question;

typedef struct {
    const Contract *contract;
    const ValidationSpec *spec;
    uint64_t random; /* the state of its stream */
    unsigned asked;
} Examiner;

Question question_make(Examiner *examiner, const Trial *trial);
void question_free(Question *question);

/* Whether the response is right; if not, `came` says what came instead. */
bool question_judge(const Examiner *examiner, const Trial *trial, const Question *question,
                    const ProbeResponse *response, Error *came);

/* What a right response is, such as "200 and the 1,024 bytes sent". */
Error question_expects(const Examiner *examiner, const Trial *trial, const Question *question);
