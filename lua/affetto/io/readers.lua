--- af.read: readers of data files, for scripts.
local options = require("affetto.util.options")
local text = require("affetto.util.text")

local readers = {}

---@class affetto.ReadCsvOptions
---@field text string[]? the columns to read as strings even if they hold numbers, such as identifiers
---@field encoding string? the text encoding; UTF-8 by default

local CSV_OPTIONS = {
  text = options.list_of(nil, options.of_type(nil, "string")),
  encoding = options.of_type(nil, "string"),
}

---@param reader_name string
---@param path any
local function check_path(reader_name, path)
  if type(path) ~= "string" then
    error(
      ("read.%s: path must be a string, not %s"):format(reader_name, text.format_value(path)),
      0
    )
  end
end

--- Reads a table with one header line, below any title or comment lines. The separator may be a comma, semicolon, tab or
--- bar. A column of numbers becomes a vector, with NaN for empty cells and NA. Any other column
--- becomes a list of strings. Column number N is called column_N if its header is empty.
---@param path string a CSV file, or an .xlsx workbook
---@param user_options affetto.ReadCsvOptions?
---@return table<string, affetto.Array|string[]> columns by header
---@return string[] names the headers, in order
function readers.csv(path, user_options)
  check_path("csv", path)
  local settings = options.check("read.csv", user_options, CSV_OPTIONS)
  local plain_csv = require("affetto.io.plain_csv")
  return plain_csv.extract_columns(plain_csv.read(path, settings.encoding), settings.text or {})
end

--- Reads a JSON file as Lua tables. null becomes NaN in a list, and nil elsewhere.
---@param path string a JSON file in UTF-8
---@return any
function readers.json(path)
  check_path("json", path)
  return require("affetto.io.json").read(path)
end

--- Reads a vector or a matrix of floats, integers or booleans, in either byte order, and in C or
--- Fortran order. float16 and float32 give float32, and the other types give float64.
---@param path string a file from numpy.save
---@return affetto.Array
function readers.npy(path)
  check_path("npy", path)
  return require("affetto.io.npy").read(path)
end

return readers
