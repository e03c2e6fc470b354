/* The one request that a scraper's connection may make, and the answer to it. No I/O. */
#pragma once

#include "proto/http1.h"

/* Zero it, and release it with scrape_free. */
typedef struct {
    Http1Scanner scanner;
    uint16_t status; /* of the answer, as far as the request has come */
    bool is_head;
} Scrape;

/* Takes the next bytes. True once there is an answer to give; after that, call it no more. */
bool scrape_take(Scrape *scrape, Span bytes);

/* Whether the answer is the metrics, with their text. */
static inline bool scrape_gets_metrics(const Scrape *scrape)
{
    return scrape->status == 200 && !scrape->is_head;
}

/* Appends the whole response. It never quotes the request. */
void scrape_answer(const Scrape *scrape, Span metrics, Buffer *out);

void scrape_free(Scrape *scrape);
