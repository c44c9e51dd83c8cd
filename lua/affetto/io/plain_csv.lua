--- Tables with one header line, whose columns have no roles to infer.
local array = require("affetto.data.array")
local core = require("affetto.core")
local csv_table = require("affetto.io.csv_table")
local files = require("affetto.io.files")
local list = require("affetto.util.list")
local text = require("affetto.util.text")
local text_file = require("affetto.io.text_file")

local plain_csv = {}

local MAX_FINITE = 0x1.fffffffffffffp1023

--- Whether a row is a comment, or has text in its first cell only, as a title or "sep=;" has.
---@param cells string[]
---@return boolean
local function is_preamble(cells)
  return cells[1]:find("^# ") ~= nil or table.concat(cells, "", 2) == ""
end

--- The first row below any preamble, if it is not all numbers and the last complete row has several
--- cells too. Otherwise the first row, if that has several cells.
---@type affetto.HeaderLocator
local function locate_header(cells)
  local row = 1
  while row <= #cells and is_preamble(cells:get_row(row)) do
    row = row + 1
  end
  if row < #cells and #cells:get_row(math.max(row + 1, #cells - 1)) > 1 then
    local header = cells:get_row(row)
    local numbers = list.filter(header, function(cell)
      return core.parse_number(cell) ~= nil
    end)
    -- A header may start with "# " too: the row below it is then as wide, and has numbers.
    local above = row > 1 and cells:get_row(row - 1) or {}
    if #numbers > 0 and #above == #header and above[#above] ~= "" then
      return row - 1
    elseif #numbers < #header then
      return row
    end
  end
  return #cells > 0 and #cells:get_row(1) > 1 and 1 or nil
end

--- Raises if a row has more cells than the header.
---@param path string
---@param encoding string?
---@return affetto.CsvTable
function plain_csv.read(path, encoding)
  local content = text_file.read(path, encoding)
  local function locate_single_header(cells)
    return #cells > 0 and 1 or nil
  end
  local csv = csv_table.locate(path, content, locate_header)
    or csv_table.locate(path, content, locate_single_header, { "\t" })
  if not csv then
    files.raise_error(path, "found no header line")
  end
  assert(csv):raise_problems()
  return csv --[[@as affetto.CsvTable]]
end

--- By column, the number of cells that are numbers, and of those that are neither numbers nor missing.
---@param csv affetto.CsvTable
---@return affetto.Array number_counts, affetto.Array text_counts
function plain_csv.count_cell_types(csv)
  local values = csv:get_parsed_values()
  local number_counts, text_counts =
    array.zeros(values:cols()) + #values, array.zeros(values:cols())
  -- A finite sum shows that a column has only numbers.
  local mixed_columns = values:sum(1):abs():fill_nan(math.huge):greater(MAX_FINITE):find()
  local mixed_values = values:take(nil, mixed_columns)
  local finite_counts = mixed_values:abs():less(math.huge):sum(1)
  local missing_counts = mixed_values:isnan():sum(1)
  for index, column in pairs(mixed_columns) do
    number_counts[column] = finite_counts[index]
    text_counts[column] = #values - missing_counts[index] - finite_counts[index]
  end
  return number_counts, text_counts
end

--- See af.read.csv.
---@param csv affetto.CsvTable
---@param text_names string[] the columns that stay text
---@return table<string, affetto.Array|string[]> columns, string[] names
function plain_csv.extract_columns(csv, text_names)
  local names = list.map(csv.header, function(name, column)
    return name ~= "" and name or "column_" .. column
  end)
  local column_by_name, is_text = list.invert(names), list.invert(text_names)
  for _, name in ipairs(text_names) do
    if not column_by_name[name] then
      local message = "there is no column %s (columns: %s)"
      local choices = text.sanitise(text.format_list(names))
      files.raise_error(csv.path, message:format(text.format_value(name), choices))
    end
  end
  local _, text_counts = plain_csv.count_cell_types(csv)
  local values_by_column, columns = csv:get_parsed_values():transpose(), {}
  for column, name in ipairs(names) do
    if text_counts[column] == 0 and not is_text[name] then
      columns[name] = values_by_column[column]
    else
      local cells = {}
      for row = 1, #csv.cells do
        cells[row] = csv.cells:get(row, column)
      end
      columns[name] = cells
    end
  end
  return columns, names
end

return plain_csv
