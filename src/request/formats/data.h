/* The rows of --data, and their values as each place in a request needs them. */
#pragma once

#include "base/buffer.h"
#include "base/error.h"
#include "request/template/escape.h"

enum { DATA_MAX_COLUMNS = 1024 };

/* Texts laid end to end. */
typedef struct {
    Buffer bytes;
    uint32_t *ends;
    size_t count;
    size_t longest_bytes;
} Cells;

typedef struct {
    char *name;
    Cells escaped[ESCAPE_COUNT]; /* ESCAPE_NONE always; the others once asked for */
    bool shapes_load;            /* a request uses it for something other than a credential */
} Column;

typedef struct {
    const char *path;
    Column *columns;
    size_t column_count;
    uint32_t *row_lines; /* where each row ends in the file */
    size_t row_count;    /* at least 1 */
} Data;

/* `*data` starts as all zeros. Call data_free after a failure too. */
bool data_read(Data *data, const char *path, Error *error);
void data_free(Data *data);

/* The column of this name, in any letter case; or NULL with an error that lists the columns. */
Column *data_column(const Data *data, Span name, Error *error);

/* A column's values for one kind of place; or NULL if one cannot go there. */
const Cells *data_escaped(const Data *data, Column *column, Escape escape, Error *error);

static inline Span cells_at(const Cells *cells, size_t row)
{
    uint32_t start = row ? cells->ends[row - 1] : 0;
    return (Span){cells->bytes.data + start, cells->ends[row] - start};
}
