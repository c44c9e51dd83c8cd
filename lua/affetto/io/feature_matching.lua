--- Assigns the rows of a feature file to tracks. Every track must have exactly one entry.
local Series = require("affetto.data.series")
local core = require("affetto.core")
local curves = require("affetto.data.curves")
local feature_file = require("affetto.io.feature_file")
local files = require("affetto.io.files")
local list = require("affetto.util.list")
local text = require("affetto.util.text")

local feature_matching = {}

--- Resampling to a regular grid must not multiply a track's rows by more than this.
local MAX_GRID_ROWS_PER_ROW = 20

--- What identifies a track.
---@class affetto.TrackKeys
---@field id string
---@field name string its file as the user wrote it; without one, its id
---@field path string? its audio file
---@field columns table<string, string|false>

--- Returns the indices of the entries that may be a track's.
---@alias affetto.EntryFinder fun(track: affetto.TrackKeys): integer[]

---@param index table<string, integer[]>
---@param key string?
---@param entry_index integer
local function add_to_index(index, key, entry_index)
  if key then
    index[key] = index[key] or {}
    table.insert(index[key], entry_index)
  end
end

--- 7, 007 and 7.0 are one id.
---@param id string
---@return string
local function normalise_id(id)
  return id:match("^0*(%d+)%.?0*$") or id
end

--- For "a/b/c.wav": "a/b/c", "b/c" and "c". Numbers lose their leading zeros.
---@param path string
---@return string[]
local function list_path_suffixes(path)
  local stem = path:gsub("%.%a%w%w%w?$", "")
  if stem:find("[\x80-\xFF]") then
    stem = core.fold_unicode(text.repair_utf8(stem))
  end
  local components, suffixes = {}, {}
  for component in stem:gmatch("[^/\\]+") do
    if component ~= "." then
      table.insert(components, normalise_id(component))
    end
  end
  for first = 1, #components do
    suffixes[first] = table.concat(components, "/", first)
  end
  return suffixes
end

--- A key matches if it names the track's file; or else if, without extensions, one path ends in the other.
---@param file affetto.FeatureFile
---@param key_index integer
---@return affetto.EntryFinder
local function make_path_finder(file, key_index)
  local directory = files.split_path(file.path)
  local by_identity, by_key, by_stem, by_suffix = {}, {}, {}, {}
  for entry_index, entry in ipairs(file.entries) do
    local key = entry.keys[key_index]
    local real_path = core.resolve_path(files.join_path(directory, key)) or core.resolve_path(key)
    add_to_index(by_identity, real_path, entry_index)
    add_to_index(by_key, key, entry_index)
    local suffixes = list_path_suffixes(key)
    add_to_index(by_stem, suffixes[1], entry_index)
    for _, suffix in ipairs(suffixes) do
      add_to_index(by_suffix, suffix, entry_index)
    end
  end
  return function(track)
    local found = track.path and by_identity[core.resolve_path(track.path)] or by_key[track.name]
    if found then
      return found
    end
    local name_suffixes = list_path_suffixes(track.name)
    found = list.concat(by_suffix[name_suffixes[1]] or {})
    for _, suffix in ipairs(list.concat(name_suffixes, list_path_suffixes(track.path or ""))) do
      list.extend(found, by_stem[suffix] or {})
    end
    return by_stem[name_suffixes[1]] or list.deduplicate(found)
  end
end

---@param file affetto.FeatureFile
---@param key_index integer
---@return affetto.EntryFinder
local function make_id_finder(file, key_index)
  local by_id, column_name = {}, file.key_columns[key_index].name
  for entry_index, entry in ipairs(file.entries) do
    add_to_index(by_id, normalise_id(entry.keys[key_index]), entry_index)
  end
  return function(track)
    return by_id[normalise_id(track.columns[column_name] or track.id)] or {}
  end
end

---@class affetto.EntryMatch
---@field indices table<integer, integer> by track, its entry
---@field found_count integer the number of tracks that have any entry
---@field error_message string? unless each track has one of its own

---@param file affetto.FeatureFile
---@param tracks affetto.TrackKeys[]
---@param key_index integer
---@param find_entries affetto.EntryFinder
---@return affetto.EntryMatch
local function match_tracks(file, tracks, key_index, find_entries)
  local match, missing_names, track_by_entry = { indices = {} }, {}, {}
  for track_index, track in ipairs(tracks) do
    local found = find_entries(track)
    local entry, other_track = file.entries[found[1]], track_by_entry[found[1]]
    local name = text.format_value(track.name)
    if not entry then
      table.insert(missing_names, track.name)
    elseif #found > 1 then
      local message = "%s: a second row for %s, after %s"
      match.error_message = message:format(file.entries[found[2]].location, name, entry.location)
    elseif other_track and other_track.name ~= track.name then
      local key, other_name = entry.keys[key_index], text.format_value(other_track.name)
      local message = "%s: %s could be the track %s or %s"
      match.error_message = message:format(entry.location, text.format_value(key), other_name, name)
    else
      match.indices[track_index], track_by_entry[found[1]] = found[1], track
    end
  end
  match.found_count = #tracks - #missing_names
  if #missing_names > 0 then
    match.error_message = ("%s: no row for %d of %s: %s (the column %s starts with %s)"):format(
      file.path,
      #missing_names,
      text.format_count(#tracks, "track"),
      text.format_list(missing_names),
      text.format_value(file.key_columns[key_index].name),
      text.format_value(file.entries[1].keys[key_index])
    )
  end
  return match
end

--- An id that is no track's id may be the name of its file.
---@param file affetto.FeatureFile
---@param tracks affetto.TrackKeys[]
---@param key_index integer
---@return affetto.EntryMatch
local function match_key_column(file, tracks, key_index)
  if not file.key_columns[key_index].is_file then
    local match = match_tracks(file, tracks, key_index, make_id_finder(file, key_index))
    if match.found_count > 0 then
      return match
    end
  end
  return match_tracks(file, tracks, key_index, make_path_finder(file, key_index))
end

--- Each track's entry. Raises unless a key column matches all tracks, or if two do and disagree.
---@param file affetto.FeatureFile
---@param tracks affetto.TrackKeys[]
---@return affetto.FeatureEntry[]
function feature_matching.find_entries(file, tracks)
  if #file.key_columns == 0 then
    if #file.entries ~= #tracks then
      local message = "has %s for %s: without a sidecar, a .npy file needs one row per track, in"
        .. " order of first appearance"
      local row_count = text.format_count(#file.entries, "row")
      files.raise_error(file.path, message:format(row_count, text.format_count(#tracks, "track")))
    end
    return file.entries
  end
  local match = match_key_column(file, tracks, 1)
  local other = file.key_columns[2] and match_key_column(file, tracks, 2)
  if other and not match.error_message and not other.error_message then
    for track_index, track in ipairs(tracks) do
      local entry = file.entries[match.indices[track_index]]
      local other_entry = file.entries[other.indices[track_index]]
      if entry ~= other_entry then
        local message = "%s: has the file of the track %s, but %s has its id"
        error(
          text.sanitise(
            message:format(entry.location, text.format_value(track.name), other_entry.location)
          ),
          0
        )
      end
    end
  elseif other and match.error_message then
    -- Ids may tell apart the rows of one file, but must not replace files that match only in part.
    local is_partial = match.found_count > 0 and match.found_count < #tracks
    if not is_partial and (not other.error_message or other.found_count > match.found_count) then
      match = other
    end
  end
  if match.error_message then
    error(text.sanitise(match.error_message), 0)
  end
  return list.take(file.entries, match.indices)
end

--- The entry's rows. Raises if they are all missing, or if a value is too large.
---@param file affetto.FeatureFile
---@param entry affetto.FeatureEntry
---@return affetto.Array
local function extract_values(file, entry)
  local values = file.values:take(entry.rows)
  if #values == 0 then
    files.raise_error(entry.location, text.format_value(entry.keys[1]) .. " has no rows")
  end
  -- The extremes are NaN if a value is missing.
  if values:max() <= feature_file.MAX_MAGNITUDE and values:min() >= -feature_file.MAX_MAGNITUDE then
    return values
  end
  local magnitudes = values:abs():fill_nan(-1):max(1)
  if magnitudes:max() < 0 then
    files.raise_error(entry.location, "all the features are missing")
  elseif magnitudes:max() > feature_file.MAX_MAGNITUDE then
    local name = text.sanitise(file.names[magnitudes:argmax()])
    local message = "%s has the magnitude %g, but must be finite in float32"
    files.raise_error(entry.location, message:format(name, magnitudes:max()))
  end
  return values
end

---@param entry affetto.FeatureEntry
---@return boolean
local function has_increasing_times(entry)
  local times = entry.times
  if not times or #times < 2 then
    return false
  end
  return times:slice({ 2, -1 }):greater(times:slice({ 1, -2 })):fill_nan(0):min() == 1
end

--- One vector for each entry.
---@param file affetto.FeatureFile
---@param entries affetto.FeatureEntry[]
---@return affetto.Series[]
local function extract_vectors(file, entries)
  return list.map(entries, function(entry)
    if #entry.rows > 1 then
      local cause = has_increasing_times(entry)
          and "which are frames: static targets need one row per track, as from --set summary"
        or "but must have one"
      local message = "%s has %d rows%s, %s"
      local second = entry.second_line and (" (the second is on line %d)"):format(entry.second_line)
      local key = text.format_value(entry.keys[1])
      files.raise_error(entry.location, message:format(key, #entry.rows, second or "", cause))
    end
    return Series.new(extract_values(file, entry))
  end)
end

--- One series for each entry, all at the file's typical rate.
---@param file affetto.FeatureFile
---@param entries affetto.FeatureEntry[]
---@return affetto.Series[]
local function extract_series(file, entries)
  for _, entry in ipairs(entries) do
    if not has_increasing_times(entry) then
      local message = "time-varying targets need two or more rows for each track, at increasing"
        .. " times: in a column 'time', or from the sidecar of a .npy file"
      files.raise_error(entry.location, message)
    end
  end
  local rate = assert(curves.estimate_rate(list.pluck(entries, "times")))
  return list.map(entries, function(entry)
    local times = assert(entry.times)
    if (times[#times] - times[1]) * rate > MAX_GRID_ROWS_PER_ROW * #times then
      local message = "%s is sampled far below the file's typical rate of %g Hz"
      files.raise_error(entry.location, message:format(text.format_value(entry.keys[1]), rate))
    end
    return curves.to_series({ times = times, values = extract_values(file, entry) }, rate)
  end)
end

--- The features of each entry.
---@param file affetto.FeatureFile
---@param entries affetto.FeatureEntry[]
---@param is_time_varying boolean?
---@return affetto.Series[]
function feature_matching.extract_features(file, entries, is_time_varying)
  if is_time_varying then
    return extract_series(file, entries)
  end
  return extract_vectors(file, entries)
end

return feature_matching
