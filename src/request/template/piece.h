/* A compiled placeholder: what template.c makes and fill.c reads. */
#pragma once

#include "request/template/template.h"

enum { MAX_DIGITS = 20 };

typedef enum {
    PIECE_RANDOM,
    PIECE_SEQUENCE,
    PIECE_CELL,
    PIECE_LENGTH,
    PIECE_TARGET,
    PIECE_MADE,
    PIECE_DYNAMIC,
    PIECE_VARIABLE,
    PIECE_BASE64_START, /* what is filled in between these two is then encoded */
    PIECE_BASE64_END
} PieceKind;

typedef struct Piece {
    PieceKind kind;
    uint8_t width, counter;
    bool is_in_path;   /* of a URL, after its start and before any query */
    Escape escape;     /* of a gap's value */
    size_t at, length; /* of the placeholder in the text */
    uint64_t first;    /* the least random number, or the sequence's start */
    uint64_t choices;  /* of random numbers; 0 is all 2^64 */
    Column *column;
    const Cells *cells;
    const Gap *gap;
    TemplateMaker put;
    const void *self;
    const Url *server; /* with ESCAPE_TARGET: the one that a whole URL must be on */
} Piece;
