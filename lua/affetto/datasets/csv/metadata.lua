--- The metadata of a track or a response: the value that its rows agree on in each column.
local core = require("affetto.core")
local labels = require("affetto.datasets.labels")
local list = require("affetto.util.list")
local text = require("affetto.util.text")

local metadata = {}

--- Columns that describe a track, so must be constant within it.
local TRACK_COLUMNS = list.invert({ "artist", "piece", "fold", "split" })
local SPLIT_NAMES = { training = "train", testing = "test", train = "train", test = "test" }

--- Gives a split or a fold one spelling: "Training" is "train", and "1.0" is "1".
---@param column_name string
---@param cell string
---@return string
local function normalise_cell(column_name, cell)
  if column_name == "split" then
    return SPLIT_NAMES[cell:lower()] or cell
  elseif column_name == "fold" then
    local number = core.parse_number(cell)
    return tostring(number and math.tointeger(number) or cell)
  end
  return cell
end

--- Each field has column indices by name.
---@class affetto.MetadataColumns
---@field track table<string, integer> those in TRACK_COLUMNS
---@field other table<string, integer>

--- The columns that may hold metadata: those whose header is neither empty nor a time. A column to
--- which the `columns` option gives a role is listed under both names.
---@param layout affetto.TableLayout
---@return affetto.MetadataColumns
function metadata.find_columns(layout)
  local time_by_column, columns = {}, { track = {}, other = {} }
  for _, value_column in ipairs(layout.value_columns) do
    time_by_column[value_column.column] = value_column.time
  end
  for name, column in pairs(layout.csv.column) do
    if not time_by_column[column] then
      columns[TRACK_COLUMNS[name] and "track" or "other"][name] = column
    end
  end
  return columns
end

--- As `merge_rows`, comparing normalised labels.
---@param values table<string, string|false> by column name
---@param csv affetto.CsvTable
---@param columns table<string, integer>
---@param rows affetto.Array
---@param track affetto.Track? if the rows are this track's, a conflict in TRACK_COLUMNS is a problem
local function merge_labels(values, csv, columns, rows, track)
  for name, column in pairs(columns) do
    local index, raw_cell = csv.cells:find_different(column, rows, 0, "")
    while index and raw_cell and values[name] ~= false do
      local cell, previous = normalise_cell(name, raw_cell), values[name]
      if previous and not labels.are_equal(name, previous, cell) then
        values[name] = false
        if track and TRACK_COLUMNS[name] then
          local message = "%s is %s, but was %s for the same track on %s"
          csv:add_problem(
            csv:get_line(rows[index]),
            message:format(
              name,
              text.format_value(cell),
              text.format_value(previous),
              csv:describe_line(track.line)
            )
          )
        end
        break
      end
      values[name] = previous or cell
      index, raw_cell = csv.cells:find_different(column, rows, index, raw_cell)
    end
  end
end

--- Merges some rows into `values`: each column's first non-missing cell, or false if a later cell is
--- a different label.
---@param values table<string, string|false> by column name
---@param csv affetto.CsvTable
---@param columns affetto.MetadataColumns
---@param rows affetto.Array
---@param track affetto.Track? if the rows are this track's, a conflict in TRACK_COLUMNS is a problem
function metadata.merge_rows(values, csv, columns, rows, track)
  merge_labels(values, csv, columns.track, rows, track)
  local undecided_columns = csv.cells:merge_rows(values, columns.other, rows)
  if undecided_columns then
    merge_labels(values, csv, undecided_columns, rows)
  end
end

return metadata
