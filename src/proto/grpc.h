/* gRPC's statuses, and the framing of its messages in a body. */
#pragma once

#include "base/buffer.h"

enum {
    GRPC_OK = 0,
    GRPC_UNKNOWN = 2,
    GRPC_NOT_FOUND = 5,
    GRPC_UNIMPLEMENTED = 12,
    GRPC_STATUS_COUNT = 17,
};

/* Such as "UNAVAILABLE". The code must be below GRPC_STATUS_COUNT. */
const char *grpc_status_name(unsigned code);

/* The code of such a name, in any letter case. */
bool grpc_status_of_name(Span name, unsigned *code);

/* Each message follows a byte that says whether it is compressed, and four that give its length. */
enum { GRPC_PREFIX_BYTES = 5 };

/* Appends a prefix. Append the message, and then give what this returned to grpc_end_message. */
size_t grpc_begin_message(Buffer *body);
void grpc_end_message(Buffer *body, size_t start);

enum { GRPC_MESSAGE_MAX_BYTES = 64 << 20 };

/* Finds and counts the messages in a body that comes in pieces. All zeros to begin with. */
typedef struct {
    uint32_t message_count; /* that have ended */
    uint32_t missing_bytes; /* of the present message, once its prefix is whole */
    uint8_t prefix_bytes;   /* how much of the prefix has come; 0 between messages */
    uint8_t flags;          /* 1 if the message is compressed */
} GrpcSplitter;

typedef enum { GRPC_NO_PART, GRPC_MESSAGE_GOES_ON, GRPC_MESSAGE_ENDS } GrpcPart;

/*
 * Takes the next part of a message from `*input`; it is empty if only the prefix has come. There is
 * no part when the input is used up, and ever after a prefix that is not valid.
 */
GrpcPart grpc_split(GrpcSplitter *splitter, Span *input, Span *part);

/* What is wrong with the body so far, or NULL. Unless it is a stream, it may have one message. */
const char *grpc_splitter_fault(const GrpcSplitter *splitter, bool is_stream);

/* Likewise, for a body that has ended with the status OK. */
const char *grpc_splitter_end(const GrpcSplitter *splitter, bool is_stream);
