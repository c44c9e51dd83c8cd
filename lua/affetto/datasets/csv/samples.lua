--- The numbers of a CSV table as samples. A sample has a time, and a value or NaN for each variable
--- (a selected target or feature). Errors are added to the table's problems.
local array = require("affetto.data.array")
local arrays = require("affetto.datasets.arrays")
local classes = require("affetto.targets.classes")
local labels = require("affetto.datasets.labels")
local list = require("affetto.util.list")
local missing_codes = require("affetto.datasets.csv.missing_codes")
local text = require("affetto.util.text")
local times = require("affetto.datasets.csv.times")

local NAN = 0 / 0
--- The bound on a variable that has no declared scale.
local MAX_MAGNITUDE = 1e30

--- Each row is one sample. In wide format, or with one value per row, each cell is one.
---@class affetto.Samples
---@field package values affetto.Array rows x variables; rows x value columns if each cell is a sample
---@field package times affetto.Array rows x 1, or 1 x value columns
---@field package variable_indices affetto.Array? if each cell is a sample, its variable: rows x 1, or 1 x value columns
---@field package masks affetto.Array? with those: row i is 0 in column i and NaN elsewhere
local Samples = {}
Samples.__index = Samples

--- The variable that each row names.
---@param layout affetto.TableLayout
---@param get_variable_index fun(name: string): integer
---@return affetto.Array rows x 1
local function read_row_variables(layout, get_variable_index)
  local csv = layout.csv
  local codes, names = csv:encode_column(layout.target_name_column)
  local empty_code = list.invert(names)[""]
  if empty_code then
    local values = csv:get_parsed_values():take(nil, list.pluck(layout.value_columns, "column"))
    local has_values = (1 - values:isnan()):sum(2)
    for _, row in ipairs(((codes - empty_code):abs():less(1) * has_values):find():totable()) do
      csv:add_problem(csv:get_line(row), csv.names[layout.target_name_column] .. " is empty")
    end
  end
  local index_by_code = list.map(labels.make_target_names(names), get_variable_index)
  return array(index_by_code):take(codes):reshape(#codes, 1)
end

--- The values of some columns. One that lies outside its variable's scale is a problem, and gives NaN.
---@param csv affetto.CsvTable
---@param columns integer[]
---@param variable_indices affetto.Array rows x 1, or 1 x columns
---@param variables affetto.Rating[]
---@return affetto.Array rows x columns
local function read_values(csv, columns, variable_indices, variables)
  local function get_bounds(field, default)
    local bounds = list.map(variables, function(variable)
      return variable[field] or default
    end)
    table.insert(bounds, NAN) -- For unselected variables, which are not checked.
    return array(bounds):take(variable_indices:flatten()):reshape(variable_indices:shape())
  end
  local function get_variable(row, column)
    if #variable_indices > 1 then
      return variables[variable_indices[row][1]]
    end
    return variables[variable_indices[1][math.min(column, variable_indices:cols())]]
  end
  local values = csv:read_numbers(columns, function(_, row)
    if not get_variable(row, 1) then
      return NAN -- Text in the row of an unselected variable is not a problem.
    end
  end)
  local min, max = get_bounds("min", -MAX_MAGNITUDE), get_bounds("max", MAX_MAGNITUDE)
  -- The extremes are NaN if a value is missing, and then each value is compared.
  if #columns == 0 or (values:min(1) - min):min() >= 0 and (max - values:max(1)):min() >= 0 then
    return values
  end
  local is_outside = values:less(min) + values:greater(max)
  for _, flat_index in ipairs(is_outside:find():totable()) do
    local row, column = (flat_index - 1) // #columns + 1, (flat_index - 1) % #columns + 1
    local variable = get_variable(row, column)
    local message = ("%s is %g, outside its scale of %g to %g"):format(
      text.sanitise(variable.name),
      values[row][column],
      variable.min or -MAX_MAGNITUDE,
      variable.max or MAX_MAGNITUDE
    )
    csv:add_problem(csv:get_line(row), message .. missing_codes.format_hint(values[row][column]))
    values[row][column] = NAN
  end
  return values
end

--- The times in seconds, rounded to the microsecond so that unit conversion cannot split equal times.
---@param layout affetto.TableLayout
---@param value_columns affetto.ValueColumn[] those that are selected
---@param time_offset number
---@return affetto.Array rows x 1, or 1 x value columns
local function read_times(layout, value_columns, time_offset)
  local seconds
  if layout.time_column then
    seconds = times.parse_column(layout.csv, layout.time_column, layout.time_unit or 1)
  elseif layout.value_columns[1].time then
    seconds = array(list.pluck(value_columns, "time")):reshape(1, #value_columns)
  else
    seconds = array.zeros(#layout.csv.cells, 1)
  end
  return ((seconds + time_offset) * 1e6 + 0.5):floor() / 1e6
end

--- Puts the columns in the order of the variables, with NaN for a variable that the table lacks.
---@param values affetto.Array
---@param column_variables integer[] by column of `values`
---@param variable_count integer
---@return affetto.Array rows x variables
local function reorder_columns(values, column_variables, variable_count)
  if #column_variables == variable_count and arrays.is_identity(column_variables) then
    return values
  end
  local column_by_variable = list.invert(column_variables)
  local nan_column = #column_variables + 1
  if #column_variables < variable_count then
    values = array.concat({ values, array.zeros(#values, 1) + NAN })
  end
  local order = list.map(list.range(variable_count), function(index)
    return column_by_variable[index] or nan_column
  end)
  return values:take(nil, order)
end

---@param layout affetto.TableLayout
---@param variables affetto.Rating[] the targets, and then the features
---@param time_offset number seconds to add to the times
---@return affetto.Samples
function Samples.read(layout, variables, time_offset)
  local index_by_name = list.invert(list.map(variables, function(variable)
    return layout.source_names[variable.name] or variable.name
  end))
  local unselected_index = #variables + 1
  local function get_variable_index(name)
    return index_by_name[name] or unselected_index
  end
  local value_columns = list.filter(layout.value_columns, function(value_column)
    return layout.target_name_column or index_by_name[value_column.name]
  end)
  local variable_indices
  if layout.target_name_column then
    variable_indices = read_row_variables(layout, get_variable_index)
  else
    local by_column = list.map(list.pluck(value_columns, "name"), get_variable_index)
    variable_indices = array(by_column):reshape(1, #value_columns)
  end
  local self = setmetatable({ times = read_times(layout, value_columns, time_offset) }, Samples)
  local values =
    read_values(layout.csv, list.pluck(value_columns, "column"), variable_indices, variables)
  if layout.checks_missing_codes then
    missing_codes.check(layout.csv, values, variable_indices, variables, layout.target_count)
  end
  if layout.target_name_column or layout.value_columns[1].time then
    self.values = values
    self.variable_indices = variable_indices
    self.masks = array.zeros(unselected_index, #variables) + NAN
    for index = 1, #variables do
      self.masks[index][index] = 0
    end
  else
    self.values = reorder_columns(values, variable_indices[1]:totable(), #variables)
  end
  return self
end

--- Replaces the first variable, a class index, by a one-hot variable for each class.
---@param class_count integer
function Samples:expand_classes(class_count)
  local blocks = { classes.encode_one_hot(self.values:column(1), class_count) }
  if self.values:cols() > 1 then
    blocks[2] = self.values:slice(nil, { 2, -1 })
  end
  self.values = array.concat(blocks)
end

--- The times and the values by row, if each row is one sample.
---@return affetto.Array? times, affetto.Array values
function Samples:get_row_samples()
  return not self.variable_indices and self.times or nil, self.values
end

--- The samples of some rows, and the row of each. `values` is samples x variables.
---@param rows affetto.Array
---@return affetto.Array times, affetto.Array values, affetto.Array sample_rows
function Samples:take_rows(rows)
  local values = self.values:take(rows)
  if not self.variable_indices then
    return self.times:take(rows):flatten(), values, rows
  end
  local zeros = array.zeros(values:shape())
  local function broadcast_to_cells(row_or_column)
    local selected = #row_or_column > 1 and row_or_column:take(rows) or row_or_column
    return (zeros + selected):flatten()
  end
  local variable_indices = broadcast_to_cells(self.variable_indices)
  local sample_values = self.masks:take(variable_indices) + values:reshape(#variable_indices, 1)
  local sample_rows = (zeros + rows:reshape(#rows, 1)):flatten()
  return broadcast_to_cells(self.times), sample_values, sample_rows
end

return Samples
