---@meta

---@class affetto.core
---@field cells_methods affetto.Cells
local core = {}

--- The trimmed cells of CSV text. csrc/io/cells.h specifies the behaviour.
---@class affetto.Cells
---@operator len: integer
---@field get fun(self: affetto.Cells, row: number, column: integer): string
---@field get_row fun(self: affetto.Cells, row: number): string[]
---@field get_line fun(self: affetto.Cells, row: number): integer
---@field keep_body fun(self: affetto.Cells, header_row: integer, width: integer): table<integer, integer> # Returns, by line, the cell count of each row that was dropped for being longer than `width`.
---@field keep_rows fun(self: affetto.Cells, rows: affetto.Array) # Drops all other rows. `rows` is in ascending order.
---@field parse_numbers fun(self: affetto.Cells, column_count: integer, expects_decimal_comma: boolean): affetto.Array
---@field encode_column fun(self: affetto.Cells, column: integer, rows: affetto.Array?): affetto.Array, string[] # Returns codes and distinct cells, as `core.encode_labels` does.
---@field merge_rows fun(self: affetto.Cells, values: table<string, string|false>, columns: table<string, integer>, rows: affetto.Array): table<string, integer>? # Merges the non-missing cells of each named column into `values`: their common text, or false if they differ. Returns the columns that it left unchanged because their cells may be spellings of one label.
---@field find_different fun(self: affetto.Cells, column: integer, rows: affetto.Array, after_index: integer, cell: string): integer?, string? # Returns the next index in `rows` whose cell is neither missing nor `cell`, and that cell.

---@param content string
---@param separator string
---@param check_size fun(line_count: integer, separator_count: integer)? called before any allocation; may raise
---@return affetto.Cells cells, integer? misquoted_line the line of the row at which parsing stopped, because its quotation marks violate RFC 4180
function core.parse_csv(content, separator, check_size) end

--- Cells from lists of strings.
---@param rows string[][]
---@param lines integer[] by row, its line number
---@return affetto.Cells
function core.make_cells(rows, lines) end

--- Assigns the distinct pairs the codes 1, 2, ... in order of first appearance; NaN if either is NaN.
---@param first affetto.Array
---@param second affetto.Array
---@return affetto.Array codes, integer distinct_count
function core.encode_pairs(first, second) end

--- The first sheet of a workbook as CSV, from the xlsx2csv program. It is cut off soon after `max_bytes`.
---@param file file*
---@param max_bytes integer
---@return string? content, boolean? is_installed on failure, whether the program was found
function core.convert_xlsx(file, max_bytes) end

--- Whether a text is valid UTF-8. On mostly ASCII text it is much faster than `utf8.len`.
---@param content string
---@return boolean
function core.is_utf8(content) end

--- Counts the lines and the separators of CSV text.
---@param content string
---@param separator string
---@return integer line_count, integer separator_count
function core.measure_csv(content, separator) end

--- A cell's value, with a decimal point or comma; nil if it is not a number.
---@param cell string
---@return number?
function core.parse_number(cell) end

--- Whether a cell is empty or a missing-value code, such as NA.
---@param cell string
---@return boolean
function core.is_missing(cell) end
