--- Builds a dataset from CSV tables whose layouts are known: validates the rows and the audio files,
--- and aggregates each track's raters. The readers of users' tables and of corpora all end here.
local Dataset = require("affetto.datasets.dataset")
local Source = require("affetto.pipeline.source")
local audio_validation = require("affetto.pipeline.audio_validation")
local class_column = require("affetto.datasets.csv.class_column")
local classes = require("affetto.targets.classes")
local core = require("affetto.core")
local csv_table = require("affetto.io.csv_table")
local errors = require("affetto.util.errors")
local files = require("affetto.io.files")
local list = require("affetto.util.list")
local read_options = require("affetto.datasets.read_options")
local renaming = require("affetto.datasets.csv.renaming")
local target_specs = require("affetto.targets.specs")
local targets = require("affetto.targets")
local text = require("affetto.util.text")
local time_varying = require("affetto.datasets.time_varying")
local tracks = require("affetto.datasets.csv.tracks")
local user_features = require("affetto.datasets.user_features")

local builder = {}

--- A column of ratings or of feature values.
---@class affetto.ValueColumn
---@field column integer
---@field name string? of the target or feature, unless each row names it
---@field time number? in seconds, if the header gives it
---@field std_column integer? for a published mean, the column of the raters' standard deviation
---@field rater_count integer? with `std_column`, the number of raters that were averaged

--- Returns a row's track id and audio path, if any; or nil and an error message.
---@alias affetto.TrackResolver fun(row: number): string?, string?

--- One CSV table, and the roles of its columns.
---@class affetto.TableLayout
---@field csv affetto.CsvTable
---@field resolve_track affetto.TrackResolver
---@field value_columns affetto.ValueColumn[]? by default, every column under its header's name
---@field key_column integer identifies the track
---@field second_key_column integer? the other column, if any, that `resolve_track` reads
---@field time_column integer?
---@field time_unit number? in seconds; 1 by default
---@field target_name_column integer? names each row's target
---@field rater_column integer?
---@field is_rater_metadata table<integer, any>? the set of columns known to describe the rater
---@field exclusions table<string, string>? by column name, why the exporting program's column is no target
---@field response_columns integer[]? divide one rater's rows for a track into several responses
---@field other_roles table<string, string>? by column name, roles that the other fields do not show
---@field is_joined table<string, true>? the set of names of the columns that come from a joined table
---@field checks_missing_codes boolean? whether a value such as -99 is a problem if it is an outlier
---@field target_count integer? set by the builder
---@field source_names table<string, string>? set by the builder: renamed targets' names in the table, by new name

--- What a reader knows about a dataset.
---@class affetto.DatasetSpec
---@field name string
---@field credit string?
---@field layouts affetto.TableLayout[]
---@field default_targets string[] used unless the `ratings` option names others
---@field scale table? the published {min, max, neutral, kind} of all targets
---@field notes string[]?
---@field ignored_columns affetto.PassedOver[]?
---@field track_metadata table<string, table<string, string>>? the tracks' `columns` by id, replacing the tables'
---@field evidence table<string, string>? by column name, the evidence for its role
---@field paths string[]? of all the files that were read, if they are not just the layouts' tables
---@field new_names table<string, string>? set by the builder: renamed targets' names, by their names in the table
---@field class_specs affetto.Rating[]? set by the builder, for a categorical target
---@field allows_overrun boolean? ratings outside the audio are dropped, not reported: users cannot fix a corpus

--- The set of names that can be selected as targets or features.
---@param spec affetto.DatasetSpec
---@return table<string, any>
local function find_available_names(spec)
  local is_available = list.invert(spec.default_targets)
  for _, layout in ipairs(spec.layouts) do
    for _, value_column in ipairs(layout.value_columns) do
      if value_column.name and value_column.name ~= "" then
        is_available[value_column.name] = true
      end
    end
  end
  return is_available
end

---@param spec affetto.DatasetSpec
---@param settings affetto.DatasetOptions
---@return string[] target_names, string[] feature_names
local function select_columns(spec, settings)
  local function normalise_names(names)
    return list.deduplicate(list.map(names, csv_table.normalise_name))
  end
  local path = spec.layouts[1].csv.path
  local is_available = find_available_names(spec)
  local feature_names = normalise_names(not settings.feature_file and settings.features or {})
  local requested_names = normalise_names(
    settings.ratings and renaming.list_source_names(settings.ratings, settings.rename, is_available)
      or spec.default_targets
  )
  local is_feature = list.invert(feature_names)
  local target_names = list.filter(requested_names, function(name)
    return not is_feature[name]
  end)
  for _, name in ipairs(list.extend(list.extend({}, target_names), feature_names)) do
    if not is_available[name] then
      files.raise_error(path, "there is no column " .. text.format_value(name))
    end
  end
  for _, name in ipairs(settings.ratings and target_names or {}) do
    class_column.check_rating(spec.layouts[1].csv, name)
  end
  if #feature_names > 0 and #target_names == 0 then
    files.raise_error(path, "--features leaves no column of ratings")
  elseif settings.ratings and #target_names < #requested_names then
    files.raise_error(path, "a column cannot be in both --ratings and --features")
  end
  return target_names, feature_names
end

--- Raises if a declaration contradicts the scale or kind that a corpus was published with.
---@param spec affetto.DatasetSpec
---@param target affetto.Rating
local function check_published_scale(spec, target)
  local published, path = spec.scale or {}, spec.layouts[1].csv.path
  if published.min and (target.min ~= published.min or target.max ~= published.max) then
    local message = "%s is published on the scale %g to %g, which --scale cannot change to %g to %g"
    files.raise_error(
      path,
      message:format(spec.name, published.min, published.max, target.min, target.max)
    )
  elseif published.kind and target.kind ~= published.kind then
    local message = "%s is published as %s emotion, which --kind cannot change to %s"
    files.raise_error(path, message:format(spec.name, published.kind, target.kind))
  end
end

--- Each target's specification: the published scale, overridden by the declaration for "*", and
--- then by the target's own.
---@param spec affetto.DatasetSpec
---@param target_names string[]
---@param declarations table<string, table>
---@return affetto.Rating[]
local function make_target_specs(spec, target_names, declarations)
  local is_target, declared = list.invert(target_names), {}
  for name, declaration in pairs(declarations) do
    local normalised_name = csv_table.normalise_name(name)
    if not is_target[normalised_name] then
      normalised_name = spec.new_names[normalised_name] or normalised_name
    end
    declared[normalised_name] = declaration
    if name ~= "*" and not is_target[normalised_name] then
      local message = "there is no rating %s to declare (ratings: %s)"
      local choices = text.sanitise(text.format_list(target_names))
      files.raise_error(spec.layouts[1].csv.path, message:format(text.format_value(name), choices))
    end
  end
  return list.map(target_names, function(name)
    local merged = {}
    for _, layer in ipairs({ spec.scale or {}, declared["*"] or {}, declared[name] or {} }) do
      if layer.min then
        merged.neutral = nil -- It belonged to the scale that this layer replaces.
      end
      for field, value in pairs(layer) do
        merged[field] = value
      end
    end
    local target = target_specs.new(name, merged)
    check_published_scale(spec, target)
    return target
  end)
end

---@param record affetto.TrackRecord
---@return boolean
local function has_audio_file(record)
  return record.track.path ~= nil and files.get_type(record.track.path) ~= nil
end

--- Reads each track's audio properties, and validates its audio file, split and fold.
---@param spec affetto.DatasetSpec
---@param records affetto.TrackRecord[]
---@param has_features boolean
local function validate_tracks(spec, records, has_features)
  local source = Source.from_files(list.pluck(list.pluck(records, "track"), "path"))
  audio_validation.check_durations(source)
  local suggests_audio_option = source.failures[1]
    and not spec.credit
    and #list.filter(records, has_audio_file) == 0
  for index, record in ipairs(records) do
    local csv, track = record.csv, record.track
    track.audio = source.info[index]
    if source.failures[index] then
      local hint = suggests_audio_option
          and index == 1
          and " (if the audio files are elsewhere, add --audio DIRECTORY)"
        or ""
      if hint ~= "" and has_features then
        hint = hint .. " (to use only your own features, add --no-audio)"
      end
      csv:add_problem(track.line, source:describe_failure(index) .. hint)
    end
    local split = track.columns.split
    if csv.column.split and split ~= false and split ~= "train" and split ~= "test" then
      local message = "split is %s, not train or test"
      csv:add_problem(track.line, message:format(text.format_value(split or "")))
    elseif csv.column.fold and track.columns.fold == nil then
      csv:add_problem(track.line, "fold is empty")
    end
  end
end

--- Notes the targets that some tracks lack, and raises if all tracks lack one.
---@param dataset affetto.Dataset
local function check_missing_ratings(dataset)
  for index, target in ipairs(dataset.ratings) do
    local missing_count = math.floor(dataset.values:column(index):isnan():sum())
    if missing_count == #dataset.tracks then
      local message = "the column %s has no ratings"
      files.raise_error(dataset.path, message:format(text.format_value(target.name)))
    elseif missing_count > 0 then
      local missing_tracks = text.format_count(missing_count, "track")
      table.insert(dataset.notes, ("No %s rating for %s."):format(target.name, missing_tracks))
    end
  end
end

local ROLE_BY_LAYOUT_FIELD = {
  key_column = "track",
  time_column = "time",
  rater_column = "listener",
  target_name_column = "which rating",
}

--- The dataset's `roles`: by column name, the role of each column that is not just metadata.
---@param layout affetto.TableLayout
---@param target_names string[]
---@param feature_names string[]
---@return table<string, string>
local function assign_roles(layout, target_names, feature_names)
  local names, roles = layout.csv.names, {}
  local is_target, is_feature = list.invert(target_names), list.invert(feature_names)
  for _, value_column in ipairs(layout.value_columns) do
    if is_feature[value_column.name] then
      roles[names[value_column.column]] = "feature"
    elseif not value_column.name or value_column.time or is_target[value_column.name] then
      roles[names[value_column.column]] = "rating"
    end
  end
  for field, role in pairs(ROLE_BY_LAYOUT_FIELD) do
    if layout[field] then
      roles[names[layout[field]]] = role
    end
  end
  for name, role in pairs(layout.other_roles or {}) do
    roles[name] = role
  end
  roles[""] = nil
  return roles
end

--- Makes the column that the `classes` option names the only default target, with class indices as
--- its values.
---@param spec affetto.DatasetSpec
---@param settings affetto.DatasetOptions
---@return string[] class_names
local function select_class_column(spec, settings)
  local layout = spec.layouts[1]
  local column = class_column.find(layout.csv, settings.classes)
  local name = layout.csv.names[column]
  local class_names, note = class_column.encode(layout.csv, column, settings.missing)
  spec.default_targets, spec.notes = { name }, list.concat(spec.notes or {}, { note })
  spec.scale = spec.scale and { kind = spec.scale.kind }
  layout.value_columns = list.filter(layout.value_columns, function(value_column)
    return value_column.column ~= column
  end)
  table.insert(layout.value_columns, { name = name, column = column })
  layout.other_roles = list.merge(layout.other_roles or {}, { [name] = "class" })
  return class_names
end

--- Aggregates over the raters that the `where` option selects.
---@param dataset affetto.Dataset with no `values` yet
---@param feature_names string[]
---@param key_name string the column that identifies a track
---@param settings affetto.DatasetOptions
---@return affetto.Dataset
local function aggregate_ratings(dataset, feature_names, key_name, settings)
  if settings.feature_file then
    user_features.read_file(dataset, settings, key_name)
  elseif #feature_names > 0 and not dataset.target_type.is_time_varying then
    user_features.read_columns(dataset, feature_names)
  end
  if dataset.target_type.is_time_varying then
    time_varying.prepare_dataset(dataset, feature_names, settings.hold)
  end
  dataset = dataset:averaged()
  if settings.where then
    dataset = dataset:where(table.unpack(settings.where))
  end
  check_missing_ratings(dataset)
  return dataset
end

---@param spec affetto.DatasetSpec
---@param settings affetto.DatasetOptions
---@return affetto.Dataset
function builder.build_dataset(spec, settings)
  local csv_tables = list.pluck(spec.layouts, "csv")
  local path = csv_tables[1].path
  local row_count = 0
  for _, layout in ipairs(spec.layouts) do
    row_count = row_count + #layout.csv.cells
    layout.value_columns = layout.value_columns
      or list.map(layout.csv.names, function(name, column)
        return { name = name, column = column }
      end)
  end
  if row_count == 0 then
    csv_table.raise_all_problems(csv_tables)
    files.raise_error(path, "the table has no rows")
  end

  local class_names = settings.classes and select_class_column(spec, settings)
  local target_names, feature_names = select_columns(spec, settings)
  local new_target_names, source_names
  new_target_names, spec.new_names, source_names =
    renaming.rename_targets(path, target_names, feature_names, settings.rename)
  for _, layout in ipairs(spec.layouts) do
    layout.source_names, layout.target_count = source_names, #target_names
  end
  local selected_targets = make_target_specs(spec, new_target_names, settings.declare)
  local variables = list.extend({}, selected_targets)
  if class_names then
    local target = selected_targets[1]
    spec.class_specs = classes.make_specs(target.name, class_names, target.kind)
    variables, selected_targets = { { name = target.name } }, spec.class_specs
  end
  for _, name in ipairs(settings.timeline and feature_names or {}) do
    table.insert(variables, { name = name })
  end
  local records = tracks.read_records(spec, variables, settings.time_offset or 0)
  validate_tracks(spec, records, read_options.has_features(settings))
  local origin = core.resolve_path(path) or path
  for _, record in ipairs(records) do
    record.track.origin = origin
    if not spec.allows_overrun then
      time_varying.check_time_range(record, settings)
    end
    record.track.table, record.track.line = record.csv:locate_line(record.track.line)
  end
  if not settings.tolerant or #records == 0 then
    csv_table.raise_all_problems(csv_tables)
  end

  local dataset = setmetatable({
    name = spec.name,
    path = path,
    tables = spec.paths or list.pluck(csv_tables, "path"),
    credit = spec.credit,
    tracks = list.pluck(records, "track"),
    target_type = targets.get_type(settings.timeline, selected_targets),
    ratings = selected_targets,
    warm_up = settings.warm_up,
    features_only = settings.features_only or not settings.audio,
    columns = list.sort_keys(
      spec.track_metadata and records[1].track.columns or csv_tables[1].column
    ),
    roles = assign_roles(spec.layouts[1], target_names, feature_names),
    evidence = spec.evidence or {},
    passed_over = spec.ignored_columns or {},
    problems = csv_table.list_problems(csv_tables),
    notes = spec.notes or {},
  }, Dataset)
  local key_name = csv_tables[1].names[spec.layouts[1].key_column]
  local ok, result = errors.try(aggregate_ratings, dataset, feature_names, key_name, settings)
  if not ok then
    csv_table.raise_all_problems(csv_tables) -- If there are any, they are the likelier cause.
    error(result, 0)
  end
  return result
end

return builder
