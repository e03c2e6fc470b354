#include "request/formats/data.h"

#include <csv.h>
#include <ctype.h>
#include <stdlib.h>

#include "base/file.h"
#include "base/memory.h"
#include "request/credentials.h"
#include "request/fields.h"
#include "request/input.h"

typedef struct {
    Data *data;
    Lines lines;
    Cells row; /* the one being read */
    Error *error;
    bool failed;
} Reader;

/* Ends a cell at the bytes appended so far. */
static void cells_end(Cells *cells)
{
    buffer_text(&cells->bytes); /* so that even empty cells point somewhere */
    cells->ends = input_grow(cells->ends, cells->count, sizeof *cells->ends);
    cells->ends[cells->count] = (uint32_t)cells->bytes.length;
    size_t length = cells_at(cells, cells->count++).length;
    if (length > cells->longest_bytes)
        cells->longest_bytes = length;
}

static void cells_free(Cells *cells)
{
    buffer_free(&cells->bytes);
    free(cells->ends);
    *cells = (Cells){0};
}

static void add_columns(Data *data, const Cells *row, size_t count)
{
    data->columns = memory_new(count, sizeof *data->columns);
    data->column_count = count;
    for (size_t i = 0; i < count; i++)
        data->columns[i].name = span_copy(span_trim(cells_at(row, i)));
}

/* Files that were joined end to end repeat their first row. */
static bool repeats_names(const Data *data, const Cells *row)
{
    for (size_t i = 0; i < data->column_count; i++) {
        Span cell = file_without_bom(cells_at(row, i));
        if (!span_equal(span_trim(cell), span_of(data->columns[i].name)))
            return false;
    }
    return data->row_count > 0 && data->column_count > 1; /* a lone word may be a value too */
}

static bool add_row(Data *data, const Cells *row, size_t line, Error *error)
{
    size_t filled = row->count; /* spreadsheets pad rows, and the sheet, with empty cells */
    while (filled && !span_trim(cells_at(row, filled - 1)).length)
        filled--;
    if (!filled)
        return true;
    if (!input_is_utf8(buffer_span(&row->bytes)))
        return error_set(error, "the text is not UTF-8: save the file as CSV UTF-8");
    if (!data->columns) {
        if (filled > DATA_MAX_COLUMNS)
            return error_set(error, "more than the limit of %d columns", DATA_MAX_COLUMNS);
        add_columns(data, row, filled);
        return true;
    }
    if (filled > data->column_count || row->count < data->column_count)
        return error_set(
            error,
            "the row has %zu values, but the first row, which must name the columns, has %zu",
            filled > data->column_count ? filled : row->count, data->column_count);
    if (repeats_names(data, row))
        return true;
    for (size_t i = 0; i < data->column_count; i++) {
        Cells *cells = &data->columns[i].escaped[ESCAPE_NONE];
        buffer_append(&cells->bytes, cells_at(row, i));
        cells_end(cells);
    }
    data->row_lines = input_grow(data->row_lines, data->row_count, sizeof *data->row_lines);
    data->row_lines[data->row_count++] = (uint32_t)line;
    return true;
}

static void on_cell(void *bytes, size_t length, void *self)
{
    Reader *reader = self;
    buffer_append(&reader->row.bytes, (Span){bytes, length});
    cells_end(&reader->row);
}

static void on_row(__attribute__((unused)) int terminator, void *self)
{
    Reader *reader = self;
    reader->failed =
        reader->failed || !add_row(reader->data, &reader->row, reader->lines.number, reader->error);
    reader->row.count = reader->row.bytes.length = 0;
}

/*
 * The delimiters that the file may have, likeliest first: the one that Excel's "sep=" line names,
 * or those outside quotes in the first row. The comma comes last because it is the one that also
 * occurs in ordinary text and in numbers, as in "name;Betrag, netto".
 */
static void take_delimiters(Lines *lines, Buffer *delimiters)
{
    Lines ahead = *lines;
    Span line = {0};
    while (lines_next(&ahead, &line) && !span_trim(line).length)
        continue;
    if (line.length == 5 && span_starts_with(line, SPAN("sep="))) {
        *lines = ahead;
        buffer_append(delimiters, (Span){line.data + 4, 1});
        return;
    }
    bool occurs[256] = {0}, quoted = false;
    for (size_t i = 0; i < line.length; i++) {
        quoted ^= line.data[i] == '"';
        occurs[(unsigned char)line.data[i]] |= !quoted;
    }
    for (const char *candidate = "\t;|,"; *candidate; candidate++)
        if (occurs[(unsigned char)*candidate])
            buffer_append(delimiters, (Span){candidate, 1});
    if (!delimiters->length)
        buffer_append(delimiters, SPAN(","));
}

static int is_space(unsigned char byte)
{
    return byte == ' ';
}

static bool read_rows(Reader *reader, char delimiter)
{
    struct csv_parser parser;
    csv_init(&parser, CSV_STRICT | CSV_STRICT_FINI);
    csv_set_delim(&parser, (unsigned char)delimiter);
    csv_set_space_func(&parser, is_space);
    csv_set_blk_size(&parser,
                     reader->lines.rest.length + 1); /* it grows by steps, not by doubling */
    bool well_formed = true;
    for (Span line; well_formed && !reader->failed && lines_next(&reader->lines, &line);)
        well_formed =
            csv_parse(&parser, line.data, line.length, on_cell, on_row, reader) == line.length &&
            csv_parse(&parser, "\n", 1, on_cell, on_row, reader) == 1;
    well_formed = well_formed && csv_fini(&parser, on_cell, on_row, reader) == 0;
    csv_free(&parser);
    if (!well_formed && !reader->failed)
        return error_set(reader->error, "a quote is out of place or never closed; a value with a "
                                        "quote goes in quotes, with its own doubled");
    return !reader->failed;
}

/* Takes the first delimiter that fits every row. If none does, the one that fits longest errs. */
static bool read_table(Data *data, Lines lines, Error *error)
{
    Buffer delimiters = {0};
    take_delimiters(&lines, &delimiters);
    bool ok = false;
    for (size_t i = 0, furthest_line = 0; !ok && i < delimiters.length; i++) {
        data_free(data);
        *data = (Data){.path = lines.path};
        Error problem;
        Reader reader = {.data = data, .lines = lines, .error = &problem};
        ok = read_rows(&reader, delimiters.data[i]);
        cells_free(&reader.row);
        if (!ok && reader.lines.number > furthest_line) {
            furthest_line = reader.lines.number;
            *error = problem;
            input_blame(lines.path, furthest_line, error);
        }
    }
    buffer_free(&delimiters);
    return ok;
}

bool data_read(Data *data, const char *path, Error *error)
{
    Lines lines;
    bool ok = lines_open(&lines, path, error) && read_table(data, lines, error);
    lines_close(&lines);
    return ok && (data->row_count ||
                  error_set(error, "%s needs a row of column names and a row of values", path));
}

void data_free(Data *data)
{
    for (size_t i = 0; i < data->column_count; i++) {
        free(data->columns[i].name);
        for (size_t escape = 0; escape < ESCAPE_COUNT; escape++)
            cells_free(&data->columns[i].escaped[escape]);
    }
    free(data->columns);
    free(data->row_lines);
}

/* A file saved without its row of names begins with values, so only short plain words are shown. */
static void complain_of_missing(const Data *data, Span name, Error *error)
{
    Buffer names = {0};
    for (size_t i = 0; i < data->column_count; i++) {
        const char *known = data->columns[i].name;
        bool plain = credentials_is_plain_word(span_of(known));
        buffer_printf(&names, "%s%s", i ? ", " : "", plain ? known : "...");
    }
    error_format(error, "%s has no column '%.*s'; its first row names: %s", data->path,
                 SPAN_ARGS(name), buffer_text(&names));
    buffer_free(&names);
}

Column *data_column(const Data *data, Span name, Error *error)
{
    Column *found = NULL;
    for (size_t i = 0; i < data->column_count; i++) {
        if (!span_equal_nocase(span_of(data->columns[i].name), name))
            continue;
        if (found) {
            error_format(error, "%s has two columns named '%.*s'", data->path, SPAN_ARGS(name));
            return NULL;
        }
        found = &data->columns[i];
    }
    if (!found)
        complain_of_missing(data, name, error);
    return found;
}

const Cells *data_escaped(const Data *data, Column *column, Escape escape, Error *error)
{
    Cells *cells = &column->escaped[escape];
    for (size_t row = cells->count; row < data->row_count; row++) {
        Span value = cells_at(&column->escaped[ESCAPE_NONE], row);
        const char *objection = escape_objection(value, escape);
        if (objection) {
            error_format(error, "the value of '%s' %s", column->name, objection);
            input_blame(data->path, data->row_lines[row], error);
            return NULL;
        }
        escape_append(&cells->bytes, value, escape);
        cells_end(cells);
    }
    return cells;
}
