---@meta affetto.core
--- The C module, as the type checker sees it. The other files here add each topic's functions.

---@class affetto.core
---@field array_methods affetto.Array
---@field array_metatable table
---@field stages table<string, {version: integer, new: fun(settings: table): userdata}>
local core = {}

--- An array of zeros: a vector if `cols` is nil.
---@param rows integer
---@param cols integer?
---@param dtype affetto.Dtype?
---@return affetto.Array
function core.zeros(rows, cols, dtype) end

--- Converts a list of numbers to a vector, or a list of rows to a matrix.
---@param values table
---@param dtype affetto.Dtype?
---@return affetto.Array
function core.from_table(values, dtype) end

--- Joins arrays vertically. A vector counts as a row.
---@param arrays affetto.Array[]
---@return affetto.Array
function core.stack(arrays) end

--- Joins matrices horizontally, or vectors end to end.
---@param arrays affetto.Array[]
---@return affetto.Array
function core.concat(arrays) end

--- Fills an array with 0, 1, 2, ...
---@param values affetto.Array
---@return affetto.Array values
function core.fill_range(values) end

--- Fills an array with uniform numbers in [0, 1), or with standard normal numbers.
---@param values affetto.Array
---@param seed integer
---@param distribution "uniform"|"normal"
---@return affetto.Array values
function core.fill_random(values, seed, distribution) end

--- A random permutation of 1 to `count`.
---@param count integer
---@param seed integer
---@return integer[]
function core.draw_permutation(count, seed) end

--- Writes the elements as little-endian bytes.
---@param values affetto.Array
---@param file file*
---@return true?, string?
function core.write_array(values, file) end

--- Fills an existing array with the bytes that `write_array` wrote.
---@param values affetto.Array
---@param file file*
---@return boolean is_complete
function core.read_array(values, file) end

--- Reads the bytes that `write_array` or `write_bfloat16` wrote. Returns nothing if they are incomplete.
---@param file file*
---@param code "F64"|"F32"|"BF16" the stored type; BF16 is read as float32
---@param rows integer
---@param cols integer? nil for a vector
---@return affetto.Array? values
---@return string digest as `compute_digest` gives it for `values`
function core.read_tensor(file, code, rows, cols) end

--- Reads a vector or a matrix from a seekable file. float16 and float32 give float32, and the other
--- types give float64.
---@param file file*
---@param kind "f"|"i"|"u" floating point, signed integer or unsigned integer
---@param size integer in bytes
---@param is_big_endian boolean
---@param rows number
---@param cols number?
---@return affetto.Array? values nil if the file ends first
function core.read_numbers(file, kind, size, is_big_endian, rows, cols) end

--- A float32 copy of a matrix, with each element rounded to the nearest bfloat16.
---@param values affetto.Array
---@return affetto.Array
function core.round_to_bfloat16(values) end

--- Whether bfloat16 represents every element exactly.
---@param values affetto.Array float32
---@return boolean
function core.is_bfloat16(values) end

---@param values affetto.Array float32
---@param file file*
---@return boolean? ok, string? message
function core.write_bfloat16(values, file) end

--- A 128-bit hash, as 32 hexadecimal digits.
---@param bytes string|affetto.Array
---@return string
function core.compute_digest(bytes) end

--- The digest of a whole open file. Raises on a read error.
---@param file file*
---@return string
function core.compute_file_digest(file) end

--- Formats each row as a line. `digits` has each column's significant digits, `missing` replaces
--- non-finite values, and `labels` has a prefix for each column's values.
---@param values affetto.Array
---@param layout {digits: affetto.Array, width: integer, prefix: string, separator: string, suffix: string, missing: string, labels: string[]?}
---@return string
function core.format_rows(values, layout) end

--- Sets the function to which long-running calls report their progress. An error raised in it
--- cancels the call.
---@param observer fun(fraction: number)
---@return fun(fraction: number)? previous
function core.set_observer(observer) end

--- Sets the number of threads; 0 means one per core.
---@param count integer
function core.set_job_count(count) end

---@return integer
function core.get_job_count() end

--- Seconds on a monotonic clock.
---@return number
function core.get_time() end

---@param file file*
---@return boolean
function core.is_terminal(file) end

--- The absolute path with symbolic links resolved, or nil and an error message.
---@param path string
---@return string?, string?
function core.resolve_path(path) end

--- Sleeps for up to 60 s. Ctrl-C ends it early.
---@param seconds number
function core.sleep(seconds) end

--- Creates an empty file in `directory`, open for writing, with the permissions of `target`. It is
--- anonymous if the file system supports that.
---@param directory string
---@param target string
---@return file*? file, string? name or the error message
function core.create_temporary(directory, target) end

--- Replaces `target` by an anonymous file from `create_temporary`.
---@param file file*
---@param directory string
---@param target string
---@return true?, string?
function core.publish_temporary(file, directory, target) end

--- Flushes the file to storage (fsync).
---@param file file*
---@return true?, string?
function core.sync_file(file) end

return core
