--- Groups the rows of CSV tables into tracks, each with its panel of raters. Errors are added to the
--- tables' problems. For speed, rows are processed as arrays, and Lua loops only over tracks.
local Panel = require("affetto.datasets.panel")
local Samples = require("affetto.datasets.csv.samples")
local array = require("affetto.data.array")
local arrays = require("affetto.datasets.arrays")
local core = require("affetto.core")
local grouping = require("affetto.data.grouping")
local labels = require("affetto.datasets.labels")
local list = require("affetto.util.list")
local metadata = require("affetto.datasets.csv.metadata")
local raters = require("affetto.datasets.csv.raters")
local text = require("affetto.util.text")

local tracks = {}

local NAN = 0 / 0
local TIME_TOLERANCE = 1e-7

--- A table whose values and raters have been parsed.
---@class affetto.ParsedTable
---@field csv affetto.CsvTable
---@field samples affetto.Samples
---@field response_keys affetto.Array by row; a track's rows with equal keys form one response
---@field metadata_columns affetto.MetadataColumns
---@field new_names table<string, string> of renamed targets, by their names in the table
---@field sampling_variances table<string, affetto.Array> by target and row, of a published mean

--- A track's rows in one table.
---@class affetto.RowSet
---@field parsed affetto.ParsedTable
---@field rows affetto.Array

--- A track while it is being read.
---@class affetto.TrackRecord
---@field track affetto.Track
---@field csv affetto.CsvTable the table in which it first appears
---@field row_sets affetto.RowSet[]
---@field first_time number? in seconds; nil if it has no values
---@field last_time number?
local TrackRecord = {}
TrackRecord.__index = TrackRecord

---@param layout affetto.TableLayout
---@return table<string, affetto.Array>
local function read_sampling_variances(layout)
  local variances = {}
  for _, value_column in ipairs(layout.value_columns) do
    if value_column.std_column then
      local standard_deviations = layout.csv:read_numbers({ value_column.std_column }):flatten()
      variances[value_column.name] = standard_deviations ^ 2 / value_column.rater_count
    end
  end
  return variances
end

--- Groups the rows that are equal in the key columns, so that each key is resolved only once.
---@param layout affetto.TableLayout
---@return affetto.Array code_by_row, affetto.Array[] rows_by_code
local function group_by_key(layout)
  local codes, keys = layout.csv:encode_column(layout.key_column)
  local key_count = #keys
  if layout.second_key_column then
    codes, key_count =
      core.encode_pairs(codes, (layout.csv:encode_column(layout.second_key_column)))
  end
  local order, lengths = core.sort_by_code(codes, key_count)
  return codes, order:split(lengths)
end

--- Adds a table's rows to their tracks' records, and appends a record for each new track.
---@param layout affetto.TableLayout
---@param parsed affetto.ParsedTable
---@param records affetto.TrackRecord[]
---@param index_by_id table<string, integer>
local function assign_rows(layout, parsed, records, index_by_id)
  local csv = layout.csv
  local function add_problems(rows, message)
    for _, row in ipairs(rows:totable()) do
      csv:add_problem(csv:get_line(row), message)
    end
  end
  local codes, rows_by_code = group_by_key(layout)
  local track_indices = list.map(rows_by_code, function(rows)
    local id, path_or_message = layout.resolve_track(rows[1])
    if not id then
      add_problems(rows, path_or_message)
      return NAN
    end
    if not index_by_id[id] then
      local track = {
        id = id,
        path = path_or_message,
        table = csv.path,
        line = csv:get_line(rows[1]),
        noise = {},
      }
      records[#records + 1] = setmetatable({ track = track, csv = csv, row_sets = {} }, TrackRecord)
      index_by_id[id] = #records
    end
    local track = records[index_by_id[id]].track
    if track.path ~= path_or_message then
      local message = "the id %s names a different file on %s"
      add_problems(rows, message:format(text.format_value(id), csv:describe_line(track.line)))
    end
    return index_by_id[id]
  end)
  local rows_by_track = rows_by_code
  if not arrays.is_identity(track_indices) then
    local order, lengths = core.sort_by_code(array(track_indices):take(codes), #records)
    rows_by_track = order:split(lengths)
  end
  for index, rows in ipairs(rows_by_track) do
    if #rows > 0 then
      table.insert(records[index].row_sets, { parsed = parsed, rows = rows })
    end
  end
end

--- A track's responses, without those that have no values.
---@param row_sets affetto.RowSet[]
---@param label_by_key any[]? by default, a response's label is its key
---@return affetto.Array times, affetto.Array values, integer[] lengths, any[] labels
local function merge_responses(row_sets, label_by_key)
  local parsed = row_sets[1].parsed
  local row_times, row_values = parsed.samples:get_row_samples()
  if row_times and #row_sets == 1 then
    return core.merge_responses(
      row_times,
      row_values,
      parsed.response_keys,
      row_sets[1].rows,
      label_by_key
    )
  end
  local times, values, keys = {}, {}, {}
  for index, row_set in ipairs(row_sets) do
    local sample_rows
    times[index], values[index], sample_rows = row_set.parsed.samples:take_rows(row_set.rows)
    keys[index] = row_set.parsed.response_keys:take(sample_rows)
  end
  return core.merge_responses(
    array.concat(times),
    array.stack(values),
    array.concat(keys),
    nil,
    label_by_key
  )
end

--- The `columns` of each of a track's responses.
---@param row_sets affetto.RowSet[]
---@return table<string, string|false>[]
local function read_response_metadata(row_sets)
  local _, _, _, response_keys = merge_responses(row_sets)
  local columns_by_key = {}
  for _, row_set in ipairs(row_sets) do
    local parsed = row_set.parsed
    local order, lengths, keys = grouping.group_rows(parsed.response_keys:take(row_set.rows))
    for index, rows in ipairs(row_set.rows:take(order):split(lengths)) do
      local key = keys[index]
      columns_by_key[key] = columns_by_key[key] or {}
      metadata.merge_rows(columns_by_key[key], parsed.csv, parsed.metadata_columns, rows)
    end
  end
  return list.take(columns_by_key, response_keys)
end

--- The line of a track's first value at `time`; 0 if there is none.
---@param time number
---@return integer
function TrackRecord:find_line(time)
  for _, row_set in ipairs(self.row_sets) do
    local times, values, rows = row_set.parsed.samples:take_rows(row_set.rows)
    local is_at_time = (times - time):abs():less(TIME_TOLERANCE)
    local matches = (is_at_time * (1 - values:isnan()):sum(2)):find()
    if #matches > 0 then
      return row_set.parsed.csv:get_line(rows[matches[1]])
    end
  end
  return 0
end

--- Sets a track's `columns` and `noise`.
---@param record affetto.TrackRecord
---@param track_metadata table<string, table<string, string>>?
local function read_track_metadata(record, track_metadata)
  local track = record.track
  track.columns = track_metadata and track_metadata[track.id] or {}
  for _, row_set in ipairs(record.row_sets) do
    local parsed, rows = row_set.parsed, row_set.rows
    if not track_metadata then
      metadata.merge_rows(track.columns, parsed.csv, parsed.metadata_columns, rows, track)
    end
    for name, variances in pairs(parsed.sampling_variances) do
      track.noise[parsed.new_names[name] or name] = variances[rows[#rows]]
    end
  end
end

--- Sets a track's `panel`, and its record's time range. Responses without values are dropped.
---@param record affetto.TrackRecord
---@param variable_indices table<string, integer>
---@param rater_by_key (string|false)[]
local function build_panel(record, variable_indices, rater_by_key)
  local row_sets = record.row_sets
  local times, values, lengths, rater_names = merge_responses(row_sets, rater_by_key)
  local stacked = { times = times, values = values }
  record.track.panel = Panel.new(variable_indices, stacked, lengths, rater_names, function()
    return read_response_metadata(row_sets)
  end)
  if #lengths == 1 then
    record.first_time, record.last_time = times[1], times[#times]
  elseif #lengths > 1 then
    record.first_time, record.last_time = times:min(), times:max()
  end
end

--- One record per track, in order of first appearance.
---@param spec affetto.DatasetSpec
---@param variables affetto.Rating[] the targets, and then the features
---@param time_offset number in seconds
---@return affetto.TrackRecord[]
function tracks.read_records(spec, variables, time_offset)
  local records, index_by_id, rater_by_key = {}, {}, {}
  local canonicalise = labels.new_canonicaliser()
  for _, layout in ipairs(spec.layouts) do
    if #layout.csv.cells > 0 then
      local parsed = {
        csv = layout.csv,
        sampling_variances = read_sampling_variances(layout),
        samples = Samples.read(layout, variables, time_offset),
        response_keys = raters.assign_response_keys(layout, rater_by_key, canonicalise),
        new_names = spec.new_names,
        metadata_columns = metadata.find_columns(layout),
      }
      if spec.class_specs then
        parsed.samples:expand_classes(#spec.class_specs)
      end
      assign_rows(layout, parsed, records, index_by_id)
    end
  end
  if spec.class_specs then
    variables = list.concat(spec.class_specs, { table.unpack(variables, 2) })
  end
  local variable_indices = list.invert(list.pluck(variables, "name"))
  for _, record in ipairs(records) do
    read_track_metadata(record, spec.track_metadata)
    build_panel(record, variable_indices, rater_by_key)
  end
  return records
end

return tracks
