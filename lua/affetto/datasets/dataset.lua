--- A dataset in memory, independent of the format that it was read from. The methods that render it
--- are in report/dataset_methods.lua.
local Source = require("affetto.pipeline.source")
local agreement = require("affetto.datasets.agreement")
local array = require("affetto.data.array")
local class_targets = require("affetto.datasets.class_targets")
local classes = require("affetto.targets.classes")
local conditions = require("affetto.datasets.conditions")
local files = require("affetto.io.files")
local list = require("affetto.util.list")
local rescale_tracks = require("affetto.datasets.rescale")
local safetensors = require("affetto.io.safetensors")
local target_specs = require("affetto.targets.specs")
local text = require("affetto.util.text")
local time_varying = require("affetto.datasets.time_varying")
local user_features = require("affetto.datasets.user_features")

--- One rated recording.
---@class affetto.Track
---@field id string its identifier in the dataset
---@field path string its audio file; nil if the table supplies features instead
---@field origin string the real path of the dataset that it was read from, which scopes its piece labels
---@field table string the path of the table in which it first appears
---@field line integer the line of its first row in that table
---@field listeners integer the number of responses that were averaged: rows, or raters if time-varying
---@field noise table<string, number> by target, the sampling variance of the raters' mean, where published
---@field panel affetto.Panel its raters' individual responses
---@field columns table<string, string|false> its cells by column name; false where its rows disagree
---@field audio affetto.AudioInfo the properties of its audio file; nil without one
---@field features affetto.Series? the user's input features; one row if the targets are static
---@field feature_location string? where they are in a feature file
---@field corpus string? in a pool, the name of the dataset that it came from
---@field group_column string? the column that groups it by default, if not its artist

--- Tracks with their ratings, averaged over raters.
---@class affetto.Dataset: affetto.Labels
---@field name string the corpus's name, or the table's file name
---@field path string the path of its first table
---@field tables string[] the paths of all the tables that its ratings came from
---@field credit string? a published corpus's citation and terms of use
---@field corpora affetto.PooledCorpus[]? for a pool, the datasets that it was made of
---@field training affetto.Dataset? in a training set merged with a test set, the former: its tracks come first
---@field tracks affetto.Track[] in the order of their first rows
---@field target_type affetto.TargetType static, time-varying or categorical
---@field ratings affetto.Rating[] the targets' names, scales and kinds; a categorical target has an entry for each class
---@field class_coordinates affetto.ClassCoordinates? the ratings that replace its classes when it is used with rated datasets
---@field values affetto.Array tracks x targets, NaN where missing; for time-varying ratings, the means over time; for classes, the proportions of votes
---@field curves affetto.Curve[]? by track, the time-varying ratings
---@field features string[]? the names of the user's input features
---@field features_only boolean? whether the built-in recipes take those features alone
---@field columns string[] the names that a track's `columns` may have
---@field roles table<string, string> by column name, what the column was read as
---@field evidence table<string, string> by column name, the evidence for its role
---@field passed_over affetto.PassedOver[] the columns that were ignored as targets, with the reasons
---@field selection string? the conditions by which its responses were selected
---@field warm_up number? ratings before this time, in seconds, were excluded
---@field problems string[] the errors that reading with `tolerant` collected
---@field notes string[] what the reader inferred or excluded
local Dataset = { __name = "affetto.Dataset" }
Dataset.__index = Dataset

--- How each target type stores its labels. `update_curves` returns the new `curves` field.
local LABEL_STORAGE = {
  static = {
    no_ratings_message = "the table has no ratings",
    update_curves = function(_, _) end,
    stack_values = function(dataset, track_indices)
      return dataset.values:take(track_indices)
    end,
  },
  time_varying = {
    no_ratings_message = "no rating lies between the warm-up and the end of the audio",
    update_curves = function(dataset, update)
      return update(dataset.curves)
    end,
    stack_values = function(dataset, track_indices)
      return array.stack(list.pluck(list.take(dataset.curves, track_indices), "values"))
    end,
  },
}
LABEL_STORAGE.categorical = list.merge(LABEL_STORAGE.static, {
  no_ratings_message = "the table has no classes",
  prune_targets = class_targets.remove_empty_classes,
})

---@param dataset affetto.Dataset
---@param note string
---@return string[]
local function append_note(dataset, note)
  return list.extend(list.extend({}, dataset.notes), { note })
end

--- A recipe's input: the audio, or the table's features. Its error messages identify a track by
--- table, line and file.
---@param kind affetto.Kind? "audio" by default
---@return affetto.Source
function Dataset:make_source(kind)
  local features = list.pluck(self.tracks, "features")
  local source
  if kind == "series" or kind == "vector" then
    source = Source.from_series(features, kind)
    source.root.names = self.features
  else
    source = Source.from_files(list.pluck(self.tracks, "path"), list.pluck(self.tracks, "audio"))
  end
  source.columns = self.features and { names = self.features, series = features }
  source.tracks, source.target_columns = self.tracks, user_features.find_target_columns(self)
  source.labels = list.map(self.tracks, function(track)
    return text.sanitise(("%s:%d: %s"):format(track.table, track.line, track.path or track.id))
  end)
  return source
end

--- Whether the built-in recipes take the tracks' audio.
---@return boolean
function Dataset:has_audio_input()
  return self.tracks[1].path ~= nil and not self.features_only
end

--- The dataset without the user's features, for a recipe of the audio alone.
---@return affetto.Dataset
function Dataset:without_features()
  local copy = self:with({})
  copy.features, copy.features_only = nil, nil
  return copy
end

--- A shallow copy with some fields replaced.
---@param changes table the new values by field name; this table becomes the copy
---@return affetto.Dataset
function Dataset:with(changes)
  for field, value in pairs(self) do
    changes[field] = changes[field] or value
  end
  return setmetatable(changes, Dataset)
end

--- The dataset of the tracks for which `keep` returns true.
---@param keep fun(track: affetto.Track): any
---@return affetto.Dataset
function Dataset:filter(keep)
  local kept_indices = list.filter(list.range(#self.tracks), function(index)
    return keep(self.tracks[index])
  end)
  return self:with({
    tracks = list.take(self.tracks, kept_indices),
    values = self.values:take(kept_indices),
    curves = LABEL_STORAGE[self.target_type.name].update_curves(self, function(curves)
      return list.take(curves, kept_indices)
    end),
  })
end

--- The dataset with each track's ratings aggregated anew over its raters. Tracks without ratings
--- are excluded.
---@return affetto.Dataset
function Dataset:averaged()
  local target_names = list.pluck(self.ratings, "name")
  local aggregates, is_rated, unrated_ids = {}, {}, {}
  local columns_by_map = {} -- Tracks that were read together share their panels' `place`.
  for index, track in ipairs(self.tracks) do
    local column_by_name = track.panel.place
    columns_by_map[column_by_name] = columns_by_map[column_by_name]
      or list.take(column_by_name, target_names)
    track.listeners = #track.panel.listeners
    aggregates[index] = self.target_type.aggregate(
      track.panel:mean(),
      columns_by_map[column_by_name],
      self.warm_up,
      time_varying.get_max_time(track)
    )
    is_rated[track] = #aggregates[index].times > 0
    if not is_rated[track] then
      table.insert(unrated_ids, track.id)
    end
  end
  if #unrated_ids == #self.tracks then
    files.raise_error(self.path, LABEL_STORAGE[self.target_type.name].no_ratings_message)
  end
  local rated = self:with(self.target_type.make_labels(aggregates))
  if #unrated_ids > 0 then
    rated = rated:filter(function(track)
      return is_rated[track]
    end)
    local note = ("Excluded for having no ratings: %s."):format(text.format_list(unrated_ids))
    rated.notes = append_note(self, note)
  end
  local prune_targets = LABEL_STORAGE[self.target_type.name].prune_targets
  return prune_targets and prune_targets(rated) or rated
end

--- The dataset of the responses that meet every condition, such as "musician=yes", "age>=30" or a
--- predicate of a response and its track.
---@param ... string|fun(response: affetto.Response, track: affetto.Track): any
---@return affetto.Dataset
function Dataset:where(...)
  local predicate, description = conditions.combine(self, { ... })
  local kept_count, total_count = 0, 0
  local tracks = list.map(self.tracks, function(track)
    local copy = {}
    for field, value in pairs(track) do
      copy[field] = value
    end
    copy.panel = track.panel:filter(function(response)
      return predicate(response, track)
    end)
    kept_count = kept_count + #copy.panel.listeners
    total_count = total_count + #track.panel.listeners
    return copy
  end)
  if kept_count == 0 then
    files.raise_error(self.path, "there is no row where " .. text.sanitise(description))
  end
  local total = text.format_count(total_count, "response")
  local selected = self:with({
    tracks = tracks,
    selection = self.selection and self.selection .. " and " .. description or description,
    notes = append_note(self, ("Only where %s: %d of %s."):format(description, kept_count, total)),
  })
  return selected:averaged()
end

--- The number of distinct raters; nil if the table does not name them.
---@return integer?
function Dataset:count_listeners()
  local is_rater = {}
  for _, track in ipairs(self.tracks) do
    for _, name in ipairs(track.panel.listeners) do
      if name then
        is_rater[name] = true
      end
    end
  end
  return next(is_rater) and #list.sort_keys(is_rater)
end

--- The dataset without the target `name`; unchanged if it has no such target.
---@param name string
---@return affetto.Dataset
function Dataset:without(name)
  local kept_indices = list.filter(list.range(#self.ratings), function(index)
    return self.ratings[index].name ~= name
  end)
  if #kept_indices == #self.ratings then
    return self
  end
  return self:on_scales(kept_indices, list.take(self.ratings, kept_indices))
end

--- The dataset with some targets renamed, so that they match another dataset's or stay apart from them.
---@param new_names table<string, string> by present name
---@return affetto.Dataset
function Dataset:rename(new_names)
  local old_names = self.target_type.list_target_names(self.ratings)
  for old_name, new_name in pairs(new_names) do
    if not list.contains(old_names, old_name) then
      local message = "there is no rating %s to rename (ratings: %s)"
      local choices = text.sanitise(table.concat(old_names, ", "))
      files.raise_error(self.path, message:format(text.format_value(old_name), choices))
    elseif type(new_name) ~= "string" or new_name == "" then
      local message = "rename: the new name of %s is %s, but must be a non-empty string"
      error(message:format(text.format_value(old_name), text.format_value(new_name)), 0)
    end
  end
  if classes.is_categorical(self.ratings) then
    local name, kind = new_names[old_names[1]] or old_names[1], self.ratings[1].kind
    return class_targets.convert(
      self,
      classes.make_specs(name, list.pluck(self.ratings, "class"), kind)
    )
  end
  local specs, is_used = {}, {}
  for index, spec in ipairs(self.ratings) do
    local name = new_names[spec.name] or spec.name
    if is_used[name] then
      files.raise_error(self.path, "two ratings would be named " .. text.format_value(name))
    end
    specs[index], is_used[name] = list.merge(spec, { name = name }), true
  end
  return self:on_scales(list.range(#specs), specs)
end

--- The dataset of some targets, converted linearly to other scales, together with each rater's
--- responses. Raises if a new scale is declared and the target's present scale is not.
---@param target_indices integer[] indices in `ratings`
---@param scales affetto.Rating[] the new name and scale of each
---@return affetto.Dataset
function Dataset:on_scales(target_indices, scales)
  local old_scales = list.take(self.ratings, target_indices)
  for index, old_scale in ipairs(old_scales) do
    if scales[index].min and not old_scale.min then
      local message = "on_scales: cannot convert %s, whose scale is not declared: see `declare`"
      error(message:format(text.format_value(old_scale.name)), 0)
    end
  end
  local function convert_values(values)
    return target_specs.convert(values:take(nil, target_indices), old_scales, scales)
  end
  return self:with({
    tracks = rescale_tracks(self.tracks, old_scales, scales),
    ratings = scales,
    corpora = self.corpora and list.map(self.corpora, function(corpus)
      return list.merge(corpus, { ratings = list.take(corpus.ratings, target_indices) })
    end),
    values = convert_values(self.values),
    curves = LABEL_STORAGE[self.target_type.name].update_curves(self, function(curves)
      return list.map(curves, function(curve)
        return { times = curve.times, values = convert_values(curve.values) }
      end)
    end),
  })
end

--- The aggregated ratings as observations x targets: a row per track, or per rated time point.
---@param track_indices integer[]? all tracks by default
---@return affetto.Array
function Dataset:stack_observations(track_indices)
  local storage = LABEL_STORAGE[self.target_type.name]
  return storage.stack_values(self, track_indices or list.range(#self.tracks))
end

--- The minimum and maximum of each target over all observations; false for a target that none of
--- the tracks has.
---@param track_indices integer[]? all tracks by default
---@return ({min: number, max: number}|false)[]
function Dataset:compute_ranges(track_indices)
  local values = self:stack_observations(track_indices)
  return list.map(self.ratings, function(_, index)
    local column = values:column(index)
    local present = column:take((1 - column:isnan()):find())
    return #present > 0 and { min = present:min(), max = present:max() }
  end)
end

--- Each fold of an evaluation asks for the digests again.
---@type table<affetto.Track, {values: affetto.Array, digest: string}>
local feature_digests = setmetatable({}, { __mode = "k" })

--- A digest of each track's input: the bytes of its audio file, or else its features. If those could
--- be equal by chance, it covers the id too.
---@return string[]
function Dataset:digests()
  return list.map(self.tracks, function(track)
    if track.audio then
      return track.audio.digest
    end
    local entry = feature_digests[track]
    if not entry or not rawequal(entry.values, track.features.values) then
      local values = track.features.values
      local content = user_features.is_identifying(track.features) and values
        or { track.id, values }
      entry = { values = values, digest = safetensors.compute_digest(content) }
      feature_digests[track] = entry
    end
    return entry.digest
  end)
end

--- The noise ceiling of each target: the Pearson r with the raters' means that a perfect model could
--- expect, which is the square root of their reliability. NaN where the raters' variance is unknown.
--- For time-varying ratings, the second result is the mean of the within-track ceilings.
---@param track_indices integer[]? all tracks by default
---@return number[] pooled, number[]? within_track
function Dataset:ceiling(track_indices)
  return agreement.compute_dataset_ceilings(self, track_indices or list.range(#self.tracks))
end

---@return string
function Dataset:__tostring()
  local heading = ("%s: %s%s, rated for %s"):format(
    self.name,
    text.format_count(#self.tracks, "track"),
    self.target_type.terms.title_suffix,
    table.concat(self.target_type.list_target_names(self.ratings), ", ")
  )
  local lines = list.extend({ heading }, target_specs.describe(self.ratings))
  return table.concat(list.map(list.extend(lines, self.notes), text.sanitise), "\n")
end

return Dataset
