/* Requests as a server's log or a browser's HAR file recorded them, read one at a time. */
#pragma once

#include "base/json/scanner.h"
#include "request/recorded/blocks.h"
#include "result/replay_facts.h"

/* Of a log's line, or of the request in a HAR entry. */
enum { RECORDED_MAX_BYTES = 1024 * 1024 };

/* All zeros is ready for use. Its text is untrusted, but for what is promised here. */
typedef struct {
    int64_t unix_ns;      /* when it began, as near as the file says */
    bool is_whole_second; /* the file gives no fraction */
    unsigned status;      /* 0 if there was none */
    Buffer method;        /* a token */
    Buffer host;          /* with any port; empty if the file does not say */
    Buffer target;        /* begins with "/", and has only printable ASCII and no space */
    Buffer fields;        /* well-formed; from Caddy, only those of recorded_is_plain_field */
    Buffer body;

    /* Only a HAR file has these. */
    bool is_tls;
    int64_t length_ns; /* until the response had ended */
    Buffer response_fields;
} Recorded;

typedef enum { RECORDED_LOG, RECORDED_CADDY, RECORDED_HAR } RecordedFormat;

typedef struct {
    Blocks blocks; /* it also holds a failure to make sense of a HAR file */
    RecordedFormat format;
    uint64_t number;  /* of the latest line or entry, from 1 */
    SkipReason fault; /* why `request` could not be set from it, or SKIP_NONE */
    Recorded request;

    char line_end; /* CR in a file that begins with no LF, else LF */
    Buffer text, scratch;
    Buffer last_time; /* a log's many lines of one second have their time read once */
    bool has_read_last_time;
    JsonScanner scanner;
} RecordedFile;

/* Tells the format from the content. Call recorded_close after a failure too. */
bool recorded_open(RecordedFile *file, const char *path, Error *error);
void recorded_close(RecordedFile *file);

/*
 * Moves to the next line that is not blank, or entry. False at the end, or if `blocks` has failed.
 */
bool recorded_next(RecordedFile *file);

void recorded_rewind(RecordedFile *file);

/*
 * Whether this header shapes the response, and cannot tell who asked or depend on an earlier one.
 */
bool recorded_is_plain_field(Span name);

void recorded_free(Recorded *request);

/* For those that fill a Recorded. A setter gives false, or a reason, for what it cannot take. */

bool recorded_set_method(Recorded *request, Span method);
bool recorded_set_target(Recorded *request, Span target);
SkipReason recorded_set_url(Recorded *request, Span url);
bool recorded_set_time(Recorded *request, const char *text);

/* Passes over one that HTTP/1.1 could not carry, such as :authority. */
void recorded_add_field(Buffer *fields, Span name, Span value);

/* A JSON string's text, or any other value as it is written. It replaces what is in `room`. */
Span recorded_json_text(Buffer *room, Span value);

SkipReason recorded_read_log_line(RecordedFile *file, Span line);
SkipReason recorded_read_caddy_line(RecordedFile *file, Span line);

/* Whether a file that begins so is a HAR file. */
bool recorded_is_har(Span start);
bool recorded_next_har_entry(RecordedFile *file);
