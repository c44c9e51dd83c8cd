#include "io/cells.h"
#include "base/parallel.h"
#include "base/vector.h"
#include "io/number.h"
#include <csv.h>
#include <string.h>
#include <strings.h>

enum { MAX_CHUNKS = 16, MIN_CHUNK_BYTES = 1 << 16 };

AF_VECTORISED af_text_size af_measure_text(af_text text, char separator) {
    enum { BLOCK_BYTES = 224 }; /* Under 256, so that 8-bit counters suffice and vectorise. */
    if (text.length == 0) return (af_text_size){0};
    const char *c = text.start;
    af_text_size size = {1, c[text.length - 1] == separator};
    for (size_t from = 0; from + 1 < text.length; from += BLOCK_BYTES) {
        uint8_t lines = 0, separators = 0;
        for (size_t i = from; i < af_min(from + BLOCK_BYTES, text.length - 1); i++) {
            lines += (c[i] == '\n') | ((c[i] == '\r') & (c[i + 1] != '\n'));
            separators += c[i] == separator;
        }
        size.lines += lines;
        size.separators += separators;
    }
    return size;
}

size_t af_cells_count_bytes(size_t text_length, af_text_size size) {
    return size.lines * sizeof(af_cell_row) +
           (size.lines + size.separators + MAX_CHUNKS) * sizeof(uint32_t) + text_length;
}

af_cells af_cells_init(af_text_size size, void *memory) {
    af_cells cells = {.rows = memory, .ends = (uint32_t *)((af_cell_row *)memory + size.lines)};
    cells.text = (char *)(cells.ends + size.lines + size.separators + MAX_CHUNKS);
    cells.ends[0] = 0;
    return cells;
}

void af_cells_append_row(af_cells *cells, uint32_t line) {
    af_cell_row *row = &cells->rows[cells->row_count];
    const uint32_t first = cells->row_count > 0 ? row[-1].first + row[-1].count : 0;
    *row = (af_cell_row){.first = first, .line = line};
    cells->row_count++;
}

void af_cells_append_cell(af_cells *cells, af_text cell) {
    af_cell_row *row = &cells->rows[cells->row_count - 1];
    uint32_t *end = cells->ends + row->first + row->count++;
    memcpy(cells->text + end[0], cell.start, cell.length);
    end[1] = end[0] + (uint32_t)cell.length;
}

/* Parses a chunk of whole lines into its own region of the cells, so chunks can run in parallel. */
typedef struct {
    af_text text;
    af_cells cells;
    uint32_t rows, cell_count, bytes, line; /* The current write offsets and line. */
    af_cell_row row;
    uint32_t misquoted_line;
    int error;
    char separator;
    bool follows_cr;
} chunk_parser;

/* The length of a white-space character, ASCII or U+00A0, at the text's start or end; or 0. */
static inline size_t measure_space(const char *text, size_t length, bool at_end) {
    if (length == 0) return 0;
    const unsigned char c = (unsigned char)text[at_end ? length - 1 : 0];
    if (c > ' ' && c < 0x80) return 0;
    if (c == ' ' || (c >= '\t' && c <= '\r')) return 1;
    return length >= 2 && memcmp(text + (at_end ? length - 2 : 0), "\xC2\xA0", 2) == 0 ? 2 : 0;
}

/* `readable_length` bytes from `text` on are in the chunk, or it is 0. */
AF_INLINE void add_cell(chunk_parser *self, const char *text, size_t length,
                        size_t readable_length) {
    enum { FIXED_COPY_BYTES = 32 };
    const bool allows_fixed_copy =
        length <= FIXED_COPY_BYTES && readable_length >= 2 * FIXED_COPY_BYTES;
    for (size_t space; (space = measure_space(text, length, false)); length -= space)
        text += space;
    for (size_t space; (space = measure_space(text, length, true));)
        length -= space;
    if (allows_fixed_copy) /* The chunk's region is as long as the chunk, so the excess fits. */
        memcpy(self->cells.text + self->bytes, text, FIXED_COPY_BYTES);
    else
        memcpy(self->cells.text + self->bytes, text, length);
    self->cells.ends[++self->cell_count] = self->bytes += (uint32_t)length;
}

static void add_parsed_cell(void *cell, size_t length, void *context) {
    chunk_parser *self = context;
    const char *text = cell;
    for (size_t i = 0; i < length; i++)
        self->line += text[i] == '\r' || (text[i] == '\n' && (i == 0 || text[i - 1] != '\r'));
    add_cell(self, text, length, 0);
}

static inline void end_row(int terminator, void *context) {
    chunk_parser *self = context;
    self->row.count = self->cell_count - self->row.first;
    if (self->row.count > 0) self->cells.rows[self->rows++] = self->row;
    self->line += !(terminator == '\n' && self->follows_cr && self->row.count == 0);
    self->follows_cr = terminator == '\r';
    self->row = (af_cell_row){.first = self->cell_count, .line = self->line};
}

static void parse_with_libcsv(chunk_parser *self) {
    struct csv_parser parser;
    csv_init(&parser, CSV_REPALL_NL | CSV_STRICT | CSV_STRICT_FINI);
    csv_set_delim(&parser, (unsigned char)self->separator);
    csv_set_blk_size(&parser, self->text.length + 2);
    csv_parse(&parser, self->text.start, self->text.length, add_parsed_cell, end_row, self);
    if (!csv_error(&parser)) csv_fini(&parser, add_parsed_cell, end_row, self);
    if (csv_error(&parser) == CSV_EPARSE)
        self->misquoted_line = self->row.line;
    else
        self->error = csv_error(&parser);
    csv_free(&parser);
}

enum { SCAN_BYTES = 64 };

/* Bit i is set if block[i] is the separator or a line break. */
AF_INLINE uint64_t find_delimiters(const char *block, char separator) {
    uint8_t is_delimiter[SCAN_BYTES];
    for (size_t i = 0; i < SCAN_BYTES; i++)
        is_delimiter[i] = (block[i] == separator) | (block[i] == '\n') | (block[i] == '\r');
    uint64_t bits = 0;
    for (size_t i = 0; i < SCAN_BYTES; i += 8) {
        uint64_t word;
        memcpy(&word, is_delimiter + i, sizeof word);
        bits |= (word * 0x0102040810204080U >> 56) << i; /* The product gathers the eight flags. */
    }
    return bits;
}

/* A line of only spaces and tabs has no cell, as in libcsv. */
AF_INLINE bool is_blank_line(const chunk_parser *self, const char *text, size_t length) {
    if (self->cell_count > self->row.first) return false;
    while (length > 0 && (text[length - 1] == ' ' || text[length - 1] == '\t'))
        length--;
    return length == 0;
}

/* Text without quotation marks needs no state machine: it is split at its delimiters, several times
 * faster than libcsv would. */
AF_VECTORISED static chunk_parser split_unquoted_text(chunk_parser self) {
    const char *text = self.text.start;
    const size_t length = self.text.length;
    size_t start = 0;
    for (size_t offset = 0; offset <= length; offset += SCAN_BYTES) {
        const char *block = text + offset;
        char last_block[SCAN_BYTES];
        if (length - offset < SCAN_BYTES) { /* Its end is a delimiter too. */
            memset(last_block, 0, SCAN_BYTES);
            block = memcpy(last_block, block, length - offset);
            last_block[length - offset] = '\n';
        }
        for (uint64_t bits = find_delimiters(block, self.separator); bits; bits &= bits - 1) {
            const size_t index = (size_t)__builtin_ctzll(bits), end = offset + index;
            const bool ends_line = block[index] != self.separator;
            if (!ends_line || !is_blank_line(&self, text + start, end - start))
                add_cell(&self, text + start, end - start, length - start);
            if (ends_line) end_row(block[index], &self);
            start = end + 1;
        }
    }
    return self;
}

static void parse_chunk(void *context, size_t index) {
    chunk_parser self = ((chunk_parser *)context)[index];
    self.row = (af_cell_row){.first = self.cell_count, .line = self.line};
    self.cells.ends[self.cell_count] = self.bytes;
    if (memchr(self.text.start, '"', self.text.length))
        parse_with_libcsv(&self);
    else
        self = split_unquoted_text(self);
    ((chunk_parser *)context)[index] = self;
}

/* Splits the text after line feeds, reserving each chunk's worst-case space. Returns their number.
 */
static size_t split_into_chunks(chunk_parser whole, chunk_parser *chunks) {
    const char *end = whole.text.start + whole.text.length;
    const size_t min_length = af_max(MIN_CHUNK_BYTES, whole.text.length / MAX_CHUNKS);
    size_t count = 0;
    for (chunk_parser next = whole;;) {
        const size_t remaining = (size_t)(end - next.text.start);
        const char *line_feed = remaining > min_length ? memchr(next.text.start + min_length, '\n',
                                                                remaining - min_length)
                                                       : NULL;
        next.text.length = line_feed ? (size_t)(line_feed + 1 - next.text.start) : remaining;
        chunks[count++] = next;
        if (next.text.length == remaining) return count;
        const af_text_size size = af_measure_text(next.text, next.separator);
        next.text.start += next.text.length;
        next.bytes += (uint32_t)next.text.length;
        next.rows += (uint32_t)size.lines;
        next.line += (uint32_t)size.lines;
        next.cell_count += (uint32_t)(size.lines + size.separators + 1);
    }
}

bool af_cells_parse(af_text text, af_text_size size, char separator, void *memory, af_cells *cells,
                    size_t *misquoted_line, af_error *err) {
    *cells = af_cells_init(size, memory);
    const chunk_parser whole = {.text = text, .separator = separator, .cells = *cells, .line = 1};
    chunk_parser initial_chunks[MAX_CHUNKS], chunks[MAX_CHUNKS];
    size_t count = split_into_chunks(whole, initial_chunks);
    memcpy(chunks, initial_chunks, count * sizeof *chunks);
    af_parallel_for(count, parse_chunk, chunks);
    for (size_t i = 0; i + 1 < count; i++)
        if (chunks[i].misquoted_line) { /* The split may be inside a quoted cell. */
            chunks[0] = whole;
            parse_chunk(chunks, 0);
            count = 1;
        }
    for (size_t i = 0; i < count; i++) {
        if (chunks[i].error) return af_fail(err, "%s", csv_strerror(chunks[i].error));
        const size_t rows = chunks[i].rows - initial_chunks[i].rows;
        memmove(cells->rows + cells->row_count, cells->rows + initial_chunks[i].rows,
                rows * sizeof *cells->rows);
        cells->row_count += rows;
        *misquoted_line = chunks[i].misquoted_line;
    }
    return true;
}

static bool equals_ignoring_case(af_text a, af_text b) {
    return a.length == b.length && strncasecmp(a.start, b.start, a.length) == 0;
}

size_t af_cells_keep_body(af_cells *cells, size_t header_index, size_t width) {
    af_cell_row header_row = cells->rows[header_index];
    const af_cells header = {&header_row, cells->ends, cells->text, 1};
    size_t kept_count = 0, overlong_count = 0;
    for (size_t i = header_index + 1; i < cells->row_count; i++) {
        af_cell_row *row = &cells->rows[i];
        while (row->count > 0 && af_cells_get_text(cells, i, row->count - 1).length == 0)
            row->count--;
        size_t col = 0;
        while (col < header_row.count && equals_ignoring_case(af_cells_get_text(cells, i, col),
                                                              af_cells_get_text(&header, 0, col)))
            col++;
        const bool repeats_header = col == header_row.count;
        if (row->count > width) {
            cells->rows[kept_count + overlong_count++] = *row;
        } else if (row->count > 0 && !repeats_header) {
            cells->rows[kept_count + overlong_count] = cells->rows[kept_count];
            cells->rows[kept_count++] = *row;
        }
    }
    cells->row_count = kept_count;
    return overlong_count;
}

bool af_is_missing(af_text cell) {
    static const af_text codes[] = {{"na", 2},   {"n/a", 3}, {"#n/a", 4}, {"nan", 3},   {"null", 4},
                                    {"none", 4}, {".", 1},   {"-", 1},    {"#null!", 6}};
    if (cell.length == 0 || cell.length > 6 || (cell.start[0] >= '0' && cell.start[0] <= '9'))
        return cell.length == 0;
    for (size_t i = 0; i < sizeof codes / sizeof *codes; i++)
        if (equals_ignoring_case(cell, codes[i])) return true;
    return false;
}

typedef struct {
    const af_cells *cells;
    af_dmatrix out;
    /* Sets of separator marks, as AF_DECIMAL_POINT and AF_DECIMAL_COMMA bits. */
    unsigned rejected_marks;
    atomic_uint decimal_marks, ambiguous_marks;
} number_job;

static void parse_number_rows(void *context, size_t task) {
    number_job *job = context;
    const size_t rows_per_task = af_get_rows_per_task(job->out.cols);
    unsigned decimal_marks = 0, ambiguous_marks = 0;
    for (size_t i = task * rows_per_task; i < af_min((task + 1) * rows_per_task, job->out.rows);
         i++)
        for (size_t j = 0; j < job->out.cols; j++) {
            const af_text cell = af_cells_get_text(job->cells, i, j);
            const af_parsed_number number = af_parse_number(cell.start, cell.length);
            const unsigned ambiguous_mark = number.may_be_thousands ? number.mark : 0;
            ambiguous_marks |= ambiguous_mark;
            decimal_marks |= number.mark & ~ambiguous_mark;
            double value = number.value;
            if (ambiguous_mark & job->rejected_marks) {
                value = -INFINITY;
            } else if (isnan(value)) {
                value = af_is_missing(cell) ? NAN : INFINITY;
            }
            af_drow(job->out, i)[j] = value;
        }
    job->decimal_marks |= decimal_marks;
    job->ambiguous_marks |= ambiguous_marks;
}

void af_cells_parse_numbers(const af_cells *cells, bool expects_decimal_comma, af_dmatrix out) {
    number_job job = {.cells = cells, .out = out};
    const size_t tasks = af_ceil_div(out.rows, af_get_rows_per_task(out.cols));
    af_parallel_for(tasks, parse_number_rows, &job);
    const unsigned default_marks =
        expects_decimal_comma ? AF_DECIMAL_POINT | AF_DECIMAL_COMMA : AF_DECIMAL_POINT;
    job.rejected_marks =
        job.ambiguous_marks & ~(job.decimal_marks ? job.decimal_marks : default_marks);
    if (job.rejected_marks) af_parallel_for(tasks, parse_number_rows, &job);
}
