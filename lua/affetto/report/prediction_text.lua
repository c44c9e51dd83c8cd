--- Predictions as text: an aligned table, CSV or JSON.
local array = require("affetto.data.array")
local json = require("affetto.io.json")
local list = require("affetto.util.list")
local tabulate = require("affetto.io.tabulate")
local target_specs = require("affetto.targets.specs")
local targets = require("affetto.targets")

local prediction_text = {}

--- An empty cell in CSV, and null in JSON.
local MISSING_CELL = 0 / 0

--- How a boolean is written, by format.
local BOOLEAN_CELLS = {
  csv = { [false] = 0, [true] = 1 },
  json = { [false] = false, [true] = true },
}

--- By target type, a prediction as a matrix: the key columns, then the targets.
local ROW_BUILDERS = {
  static = function(prediction)
    return array.stack({ prediction.values })
  end,
  time_varying = function(prediction)
    return array.concat({ prediction.times:reshape(#prediction.times, 1), prediction.values })
  end,
}

---@class affetto.TextLayout
---@field format_header fun(first: affetto.Prediction): string
---@field format_rows fun(path: string, prediction: affetto.Prediction): string in JSON, comma-separated objects
---@field footer string? follows the last row

--- The columns that follow the targets, and one prediction's cells.
---@param format affetto.Format
---@param info affetto.ModelInfo
---@param prediction affetto.Prediction
---@param explain boolean
---@param scales string? the description of the targets' scales
---@return string[] names, any[] cells
local function list_extra_columns(format, info, prediction, explain, scales)
  local names, cells = {}, {}
  local function add_column(name, cell)
    names[#names + 1] = name
    cells[#cells + 1] = cell
  end
  if prediction.low then
    for index, target in ipairs(info.ratings) do
      add_column(target.name .. "_low", prediction.low[index])
      add_column(target.name .. "_high", prediction.high[index])
    end
  end
  if prediction.unusual ~= nil then
    add_column("unusual", BOOLEAN_CELLS[format][prediction.unusual])
  end
  if explain and prediction.why then
    for index, explanation in ipairs(prediction.why) do
      add_column(info.ratings[index].name .. "_why", explanation)
    end
  end
  if scales then
    add_column("scales", scales)
  end
  -- Newer columns come last, so that programs that count columns keep working.
  if prediction.mood then
    add_column("mood", prediction.mood)
  end
  if info.diagnostics and prediction.unusual ~= nil then
    add_column("unusual_reason", prediction.unusual_reason or MISSING_CELL)
  end
  return names, cells
end

---@param path string
---@param names string[] the key of the path, then those of the values
---@param values affetto.Array
---@param extra_object string a JSON object, whose members are appended to each row
---@return string
local function format_json_rows(path, names, values, extra_object)
  local keys = list.map(names, function(name)
    return json.encode(name) .. ":"
  end)
  local prefix = "{" .. table.remove(keys, 1) .. json.encode(path) .. ","
  local suffix = extra_object == "{}" and "}" or "," .. extra_object:sub(2)
  local objects = list.map(values:totable(), function(row)
    for column, key in ipairs(keys) do
      row[column] = key .. json.encode(row[column])
    end
    return prefix .. table.concat(row, ",") .. suffix
  end)
  return table.concat(objects, ",\n")
end

---@param format affetto.Format
---@param info affetto.ModelInfo
---@param paths string[] all inputs, which determine the width of a table's first column
---@param explain boolean whether to include explanations
---@return affetto.TextLayout
function prediction_text.make_layout(format, info, paths, explain)
  local target_type = targets.get_type(info.timeline, info.ratings)
  if target_type.name == "categorical" then
    return require("affetto.report.class_predictions").make_layout(format, info, paths, explain)
  end
  if format == "table" then
    return require("affetto.report.prediction_table").make_layout(info, paths, explain)
  end
  local main_names =
    list.concat({ "file" }, target_type.key_columns, list.pluck(info.ratings, "name"))
  local declared_targets = list.filter(info.ratings, function(target)
    return target.min or target.kind ~= "unstated"
  end)
  local scales = #declared_targets > 0 and table.concat(target_specs.describe(info.ratings), "; ")
    or nil

  local layout = {}
  function layout.format_header(first)
    local extra_names = list_extra_columns(format, info, first, explain, scales)
    return tabulate.format_csv_line(list.concat(main_names, extra_names))
  end
  function layout.format_rows(path, prediction)
    local extra_names, extra_cells = list_extra_columns(format, info, prediction, explain, scales)
    local values = ROW_BUILDERS[target_type.name](prediction)
    if format == "json" then
      local extra_object = tabulate.format_json_object(extra_names, extra_cells)
      return format_json_rows(path, main_names, values, extra_object)
    end
    local suffix = (#extra_cells > 0 and "," or "") .. tabulate.format_csv_line(extra_cells)
    return tabulate.format_numbers(values, 9, tabulate.format_csv_field(path) .. ",", suffix, "")
  end
  return layout
end

return prediction_text
