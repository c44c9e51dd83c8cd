--- Infers the layout of a user's table: its format, the roles of its columns, and its targets.
local cell_values = require("affetto.datasets.csv.cell_values")
local core = require("affetto.core")
local csv_table = require("affetto.io.csv_table")
local files = require("affetto.io.files")
local list = require("affetto.util.list")
local read_options = require("affetto.datasets.read_options")
local roles = require("affetto.datasets.csv.roles")
local target_detection = require("affetto.datasets.csv.target_detection")
local text = require("affetto.util.text")
local times = require("affetto.datasets.csv.times")
local wide = require("affetto.datasets.csv.wide")

local layout_inference = {}

---@param csv affetto.CsvTable
---@param file_column integer
---@param id_column integer?
---@param audio_paths affetto.AudioPaths
---@return affetto.TrackResolver
local function make_file_resolver(csv, file_column, id_column, audio_paths)
  local first_cell_by_path = {}
  return function(row)
    local cell = csv.cells:get(row, file_column)
    local id = id_column and csv.cells:get(row, id_column)
    if cell == "" or id == "" then
      return nil, text.sanitise(csv.names[cell == "" and file_column or id_column]) .. " is empty"
    end
    local path, error_message = audio_paths:resolve(cell)
    if not path then
      return nil, error_message
    end
    first_cell_by_path[path] = first_cell_by_path[path] or cell
    return id or first_cell_by_path[path], path
  end
end

---@param csv affetto.CsvTable
---@param id_column integer
---@return affetto.TrackResolver
local function make_id_resolver(csv, id_column)
  return function(row)
    local cell = csv.cells:get(row, id_column)
    if cell == "" then
      return nil, csv.names[id_column] .. " is empty"
    end
    return cell
  end
end

--- Unassigns the roles that names suggested and the content contradicts.
---@param inference affetto.Inference
---@param csv affetto.CsvTable
---@param context affetto.ReadContext
local function check_named_roles(inference, csv, context)
  local column_by_role = inference.column_by_role
  local function unassign_role(role, objection)
    local column = column_by_role[role]
    column_by_role[role], inference.has_role[column] = nil, nil
    inference.evidence[csv.names[column]] = objection
    table.insert(
      inference.notes,
      ("Not read as the %s: %s, since %s."):format(
        role == "id" and "track id" or role,
        csv.names[column],
        objection
      )
    )
  end
  if #csv.cells == 0 or not column_by_role.file then
    return
  end
  if column_by_role.id and not context.column_options.id and context.settings.audio then
    local objection = roles.find_id_objection(csv, column_by_role)
    if objection then
      unassign_role("id", objection)
    end
  end
  if
    column_by_role.time
    and column_by_role.rater
    and not (context.column_options.time or context.settings.timeline)
  then
    local file_codes = csv:encode_column(column_by_role.file)
    local responses, response_count =
      core.encode_pairs(file_codes, (csv:encode_column(column_by_role.rater)))
    if
      select(2, core.encode_pairs(responses, (csv:encode_column(column_by_role.time))))
      == response_count
    then
      unassign_role("time", "it has one value for each track and rater")
    end
  end
end

--- Raises if the table has times and `timeline` is not set; with `tolerant`, sets it instead.
---@param layout affetto.TableLayout
---@param settings affetto.DatasetOptions
local function require_timeline(layout, settings)
  if settings.timeline or settings.tolerant then
    settings.timeline = true
  elseif layout.time_column then
    local message = "has a time column, %s: add --timeline for time-varying ratings,"
      .. " or --column time=none if it is not a time in the audio"
    files.raise_error(
      layout.csv.path,
      message:format(text.format_value(layout.csv.names[layout.time_column]))
    )
  else
    files.raise_error(
      layout.csv.path,
      "has columns headed by times: add --timeline for time-varying ratings"
    )
  end
end

--- Completes the evidence with that for the targets, and names the roles of columns that are read
--- under another name or lost their name's role.
---@param inference affetto.Inference
---@param targets affetto.DetectedTargets
local function record_evidence(inference, targets)
  local layout, settings, evidence = inference.layout, inference.settings, inference.evidence
  local names = layout.csv.names
  for _, value_column in ipairs(layout.value_columns or {}) do
    local name = names[value_column.column]
    evidence[name] = evidence[name]
      or (value_column.time and "its header is a time")
      or "it holds each row's value"
  end
  for _, column in
    ipairs(
      not layout.value_columns and target_detection.list_value_columns(inference, targets.names)
        or {}
    )
  do
    evidence[names[column]] = evidence[names[column]]
      or (settings.ratings and "--ratings")
      or "numeric, and not metadata"
  end
  for _, name in ipairs(settings.features or {}) do
    evidence[csv_table.normalise_name(name)] = "--features"
  end
  for _, role in ipairs({ "id", "artist", "piece", "fold", "split" }) do
    local column = inference.column_by_role[role]
    if column and names[column] ~= role and column ~= layout.key_column then
      layout.other_roles[names[column]] = role
      evidence[role] = role ~= "id" and "a copy of " .. names[column] or evidence.id
    end
  end
  if layout.csv.column.id and not inference.has_role[layout.csv.column.id] then
    layout.other_roles.id = "not the track id"
  end
end

--- Nil if no column identifies the track.
---@param source affetto.TableSource
---@param context affetto.ReadContext
---@param is_joined table<string, true> the set of names of the joined columns
---@return affetto.Inference?, affetto.DetectedTargets
function layout_inference.infer(source, context, is_joined)
  local csv, settings, audio_paths = source.csv, context.settings, context.audio_paths
  local inference = roles.assign_named(source, context)
  local column_by_role = inference.column_by_role
  if not (column_by_role.file or (column_by_role.id and read_options.has_features(settings))) then
    return nil, { names = {}, notes = {} }
  end
  local is_key = list.merge(inference.has_role, { [column_by_role.value or 0] = false })
  cell_values.convert(csv, is_key, settings.missing)
  local has_audio = column_by_role.file and settings.audio
  local skipped = has_audio
    and roles.remove_rows_without_audio(csv, column_by_role.file, audio_paths)
  check_named_roles(inference, csv, context)
  for _, name in ipairs(settings.features or {}) do
    local column = csv.column[csv_table.normalise_name(name)]
    if column then
      inference.has_role[column] = true
    end
  end
  ---@type affetto.TableLayout
  local layout = {
    csv = csv,
    resolve_track = has_audio
        and make_file_resolver(csv, column_by_role.file, column_by_role.id, audio_paths)
      or make_id_resolver(csv, column_by_role.id or column_by_role.file),
    key_column = column_by_role.file or column_by_role.id,
    second_key_column = column_by_role.file and column_by_role.id,
    rater_column = column_by_role.rater,
    time_column = column_by_role.time,
    time_unit = column_by_role.time and times.get_unit(csv.header[column_by_role.time]),
    is_rater_metadata = source.is_rater_metadata,
    exclusions = source.exclusions,
    is_joined = is_joined,
    other_roles = {},
    checks_missing_codes = true,
  }
  inference.layout = layout
  inference.is_absent.time = inference.is_absent.time or source.is_rater_metadata ~= nil

  local is_wide = false
  if
    not layout.time_column
    and not settings.timeline
    and not settings.ratings
    and wide.has_time_headers(csv)
  then
    require_timeline(layout, settings)
  end
  if not layout.time_column and settings.timeline then
    is_wide = #times.find_wide_columns(csv) > 1
  end
  local targets = not is_wide and target_detection.detect_row_targets(inference, audio_paths) or nil
  if layout.time_column then
    require_timeline(layout, settings)
    layout.time_unit = settings.time_unit --[[@as number?]] or layout.time_unit
  elseif settings.timeline then
    targets = target_detection.detect_wide_targets(inference)
  end
  assert(targets)
  record_evidence(inference, targets)
  if skipped then
    local columns = layout.value_columns and list.pluck(layout.value_columns, "column")
    roles.report_skipped_rows(
      inference,
      skipped,
      columns or target_detection.list_value_columns(inference, targets.names),
      source.program
    )
  end
  return inference, targets
end

return layout_inference
