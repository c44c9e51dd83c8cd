--- Detects the targets of a user's table, and completes its key.
local array = require("affetto.data.array")
local class_column = require("affetto.datasets.csv.class_column")
local class_inference = require("affetto.datasets.csv.class_inference")
local column_names = require("affetto.datasets.column_names")
local csv_table = require("affetto.io.csv_table")
local files = require("affetto.io.files")
local keys = require("affetto.datasets.csv.keys")
local labels = require("affetto.datasets.labels")
local list = require("affetto.util.list")
local option_hints = require("affetto.datasets.csv.option_hints")
local renaming = require("affetto.datasets.csv.renaming")
local schema = require("affetto.datasets.schema")
local text = require("affetto.util.text")
local times = require("affetto.datasets.csv.times")
local wide = require("affetto.datasets.csv.wide")

local target_detection = {}

--- The targets that a table offers.
---@class affetto.DetectedTargets
---@field names string[]
---@field notes string[] about their detection
---@field ignored_columns affetto.PassedOver[]?
---@field is_doubtful boolean? whether the only target looks like a row counter

--- Lists the targets that the rows or the headers name. If neither do, the value columns hold a
--- single target, named by the `ratings` option or by the file.
---@param layout affetto.TableLayout
---@param settings affetto.DatasetOptions
---@return string[]
local function assign_target_names(layout, settings)
  local names
  if layout.target_name_column then
    names = labels.make_target_names(select(2, layout.csv:encode_column(layout.target_name_column)))
  else
    local file_name = select(2, files.split_path(layout.csv.path)):lower()
    local name_in_file = file_name:match("arousal") or file_name:match("valence")
    local default_name = (settings.ratings or {})[1] or name_in_file or "rating"
    for _, value_column in ipairs(layout.value_columns) do
      value_column.name = value_column.name or csv_table.normalise_name(default_name)
    end
    names = {}
  end
  for _, value_column in ipairs(layout.value_columns) do
    if value_column.name then
      table.insert(names, value_column.name)
    end
  end
  return list.filter(list.deduplicate(list.map(names, csv_table.normalise_name)), function(name)
    return name ~= ""
  end)
end

--- Each row's track: its id, or else its audio file under any spelling.
---@param inference affetto.Inference
---@param audio_paths affetto.AudioPaths
---@return affetto.Partition
local function partition_by_track(inference, audio_paths)
  local column_by_role = inference.column_by_role
  local codes, cells = inference.layout.csv:encode_column(column_by_role.id or column_by_role.file)
  if not column_by_role.id then
    local paths = list.map(cells, function(cell)
      return audio_paths:match(cell)[1] or cell
    end)
    codes = array(list.take(list.invert(paths), paths)):take(codes)
  end
  return { codes = codes, count = #cells }
end

--- The name of the column of a table with one value per row, if its name says that it names the targets.
---@param inference affetto.Inference
---@return integer?
local function find_dimension_column(inference)
  local csv = inference.layout.csv
  if inference.column_by_role.dimension then
    return inference.column_by_role.dimension
  end
  local column = csv:find_column(column_names.DIMENSION)
  if
    column
    and not inference.has_role[column]
    and schema.infer_column_type(csv, column) ~= "numeric"
  then
    return column
  end
end

---@param inference affetto.Inference
---@return affetto.DetectedTargets
function target_detection.detect_wide_targets(inference)
  local layout, settings = inference.layout, inference.settings
  layout.value_columns = times.find_wide_columns(layout.csv, settings.time_unit --[[@as number?]])
  if #layout.value_columns < 2 then
    local message =
      "has no 'time' column, and no columns headed by times such as 15.5: add --column time=NAME"
    files.raise_error(layout.csv.path, message)
  end
  if not layout.value_columns[1].name then
    layout.target_name_column = find_dimension_column(inference)
  end
  wide.check_unique_rows(layout)
  return {
    names = assign_target_names(layout, settings),
    notes = wide.check_untimed_columns(layout, inference.has_role),
  }
end

--- Detects the targets of a table with one column per target.
---@param inference affetto.Inference
---@return affetto.DetectedTargets
local function detect_target_columns(inference)
  local names, ignored_columns, warning =
    schema.detect_targets(inference.layout, inference.has_role)
  names = class_inference.exclude_codes(inference, names, ignored_columns)
  local notes = { warning }
  if #ignored_columns > 0 then
    local ignored_names = table.concat(list.pluck(ignored_columns, "name"), ", ")
    table.insert(notes, ("Not used as ratings: %s."):format(ignored_names))
  end
  return {
    names = names,
    notes = notes,
    ignored_columns = ignored_columns,
    is_doubtful = warning ~= nil,
  }
end

--- The columns that the `ratings` option names, or else those that were detected.
---@param inference affetto.Inference
---@param detected_names string[]
---@return integer[]
function target_detection.list_value_columns(inference, detected_names)
  local csv, settings = inference.layout.csv, inference.settings
  local columns = {}
  for _, name in
    ipairs(renaming.list_source_names(settings.ratings or {}, settings.rename, csv.column))
  do
    columns[#columns + 1] = csv.column[csv_table.normalise_name(name)]
  end
  return #columns > 0 and columns or list.take(csv.column, detected_names)
end

--- The value column that goes with a dimension column that an option names.
---@param csv affetto.CsvTable
---@param candidates integer[]
---@return integer
local function choose_value_column(csv, candidates)
  local generic_columns = list.filter(candidates, function(column)
    return column_names.is_generic_value(csv.header[column])
  end)
  local columns = #generic_columns > 0 and generic_columns or candidates
  if #columns ~= 1 then
    local choices = list.map(columns, function(column)
      return option_hints.format_column("value", csv, column)
    end)
    local remedy = #choices > 0 and table.concat(choices, " or ") or "--column value=NAME"
    files.raise_error(csv.path, "--column dimension needs one column of values: add " .. remedy)
  end
  return columns[1]
end

--- Makes a column the categorical target, and completes the table's key.
---@param inference affetto.Inference
---@param name string
---@param audio_paths affetto.AudioPaths
---@return affetto.DetectedTargets
local function select_class_target(inference, name, audio_paths)
  local csv, settings = inference.layout.csv, inference.settings
  local column = class_column.find(csv, name)
  name = csv.names[column]
  inference.evidence[name] = settings.classes and "--classes"
    or "a few recurring labels, and no column of ratings"
  if not settings.classes then
    table.insert(
      inference.notes,
      ("No column holds ratings, so %s is read as classes."):format(name)
    )
  end
  settings.classes, inference.has_role[column], inference.is_absent.dimension = name, true, true
  if #csv.cells > 0 then
    class_column.encode(csv, column, settings.missing)
    keys.complete(inference, partition_by_track(inference, audio_paths), { column })
  end
  local detected = detect_target_columns(inference)
  local notes = {}
  for _, unused_name in ipairs(detected.names) do
    table.insert(
      detected.ignored_columns,
      { name = unused_name, why = "classes are predicted instead" }
    )
  end
  if #detected.names > 0 and not detected.is_doubtful then
    notes[1] = ("Ratings not used beside the classes: %s."):format(text.format_list(detected.names))
  end
  return { names = { name }, notes = notes, ignored_columns = detected.ignored_columns }
end

--- Detects the targets of a table with one row per observation, and completes its key.
---@param inference affetto.Inference
---@param audio_paths affetto.AudioPaths
---@return affetto.DetectedTargets
function target_detection.detect_row_targets(inference, audio_paths)
  local layout, csv = inference.layout, inference.layout.csv
  if inference.settings.classes then
    return select_class_target(inference, inference.settings.classes, audio_paths)
  end
  local dimension_column = find_dimension_column(inference)
  inference.value_column = inference.column_by_role.value or (dimension_column and csv.column.value)
  local detected = not inference.value_column and detect_target_columns(inference) or nil
  local class_name = detected and class_inference.select_column(inference, detected)
  if class_name then
    return select_class_target(inference, class_name, audio_paths)
  end
  local value_columns = detected and target_detection.list_value_columns(inference, detected.names)
    or { inference.value_column }
  if inference.column_by_role.dimension then
    inference.value_column = choose_value_column(csv, value_columns)
    value_columns = { inference.value_column }
  end
  if dimension_column and inference.value_column then
    layout.target_name_column, inference.has_role[dimension_column] = dimension_column, true
    local name = csv.names[dimension_column]
    inference.evidence[name] = inference.evidence[name] or "its name"
  end
  local function count_excluded_columns()
    return #list.sort_keys(inference.has_role) + #list.sort_keys(layout.exclusions)
  end
  local excluded_count = count_excluded_columns()
  if #value_columns > 0 and #csv.cells > 0 then
    keys.complete(inference, partition_by_track(inference, audio_paths), value_columns)
  end
  if layout.target_name_column then
    layout.value_columns = { { column = inference.value_column } }
    return { names = assign_target_names(layout, inference.settings), notes = {} }
  elseif not detected then
    return { names = { csv.names[inference.value_column] }, notes = {} }
  end
  if count_excluded_columns() > excluded_count then
    detected = detect_target_columns(inference)
  end
  list.extend(inference.notes, class_inference.list_notes(inference, detected, value_columns))
  return detected
end

return target_detection
