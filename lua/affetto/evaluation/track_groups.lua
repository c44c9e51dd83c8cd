--- Decides which tracks must share a fold: duplicates, pieces, and artists or another column.
local csv_table = require("affetto.io.csv_table")
local files = require("affetto.io.files")
local folds = require("affetto.pipeline.folds")
local labels = require("affetto.datasets.labels")
local list = require("affetto.util.list")
local pieces = require("affetto.datasets.pieces")
local text = require("affetto.util.text")

local track_groups = {}

--- An artist on this fraction of a dataset's tracks, with no other known, carries no information.
local MIN_CONSTANT_ARTIST_FRACTION = 0.9

--- A column's values by track, equal for the same label. Artists also come from the files' tags.
---@param dataset affetto.Dataset
---@param column string
---@return table<integer, string> keys nil where the cell is empty
function track_groups.read_keys(dataset, column)
  local keys, canonicalise = {}, labels.new_canonicaliser()
  for index, track in ipairs(dataset.tracks) do
    local cell = track.columns[column]
    if cell == false then
      local message = "cannot group by %s: it differs among the rows of one track"
      files.raise_error(
        dataset.path .. ":" .. track.line,
        message:format(text.format_value(column))
      )
    elseif column == "artist" then
      keys[index] = labels.get_artist_key(track)
    elseif cell and cell ~= "" then
      keys[index] = canonicalise(cell):lower()
    end
  end
  return keys
end

--- Clears the artists of each merged dataset that has just one, such as a lab's tag on every file.
---@param dataset affetto.Dataset
---@param artists table<integer, string> by track
---@param notes string[] receives a note for each such dataset
local function clear_constant_artists(dataset, artists, notes)
  local origins = pieces.group_by_origin(dataset)
  for _, items in ipairs(origins) do
    local known = list.filter(items, function(item)
      return artists[item]
    end)
    local is_constant = #list.deduplicate(list.take(artists, known)) == 1
    if is_constant and #known >= MIN_CONSTANT_ARTIST_FRACTION * #items then
      local note = "All tracks%s%s are by one artist, so artists cannot be kept apart."
      notes[#notes + 1] = note:format(
        #origins > 1 and " of " .. dataset.tracks[items[1]].table or "",
        #known < #items and " with a known artist" or ""
      )
      for _, item in ipairs(known) do
        artists[item] = nil
      end
    end
  end
end

--- Each track's artist, or the column that its corpus is grouped by instead.
---@param dataset affetto.Dataset
---@return table<integer, string> keys, string unit
local function read_default_keys(dataset)
  local keys, units, key_by_artist = {}, {}, {}
  for index, track in ipairs(dataset.tracks) do
    local column = track.group_column
    if not column then
      -- Normalising a name is slow, and many tracks share one, or have none.
      local artist = track.columns.artist or track.audio and track.audio.artist or ""
      if key_by_artist[artist] == nil then
        key_by_artist[artist] = labels.get_artist_key(track) or false
      end
      keys[index] = key_by_artist[artist] or nil
    elseif track.columns[column] and track.columns[column] ~= "" then
      keys[index] = column .. ":" .. labels.normalise_artist(track.columns[column] --[[@as string]])
    end
    units[column or "artist"] = true
  end
  return keys, table.concat(list.sort_keys(units), " or ")
end

--- Gives the default keys to each corpus of a pool that has no value in the requested column.
---@param dataset affetto.Dataset
---@param column string
---@param keys table<integer, string> by track
---@param notes string[] receives a note for each such corpus
local function add_default_keys(dataset, column, keys, notes)
  if not dataset.corpora then
    return
  end
  local default_keys = read_default_keys(dataset)
  local corpus_items, corpus_names = list.group_by(list.range(#dataset.tracks), function(item)
    return dataset.tracks[item].corpus
  end)
  for index, items in ipairs(corpus_items) do
    local has_keys = next(list.take(keys, items)) ~= nil
    if not has_keys and next(list.take(default_keys, items)) then
      local note = "%s has no %s, so keeps its default grouping."
      table.insert(notes, note:format(corpus_names[index], column))
      for _, item in ipairs(items) do
        keys[item] = default_keys[item]
      end
    end
  end
end

--- Raises, before any long work, if the tracks cannot be grouped by this column.
---@param dataset affetto.Dataset
---@param group string? the `group` option
---@return string? column its normalised name
function track_groups.check_column(dataset, group)
  local column = group and csv_table.normalise_name(group)
  if column == "corpus" and dataset.corpora then
    error("cannot group by corpus: to test on unseen corpora, use --leave-corpus-out", 0)
  elseif column and column ~= "none" and not next(track_groups.read_keys(dataset, column)) then
    local message = "there is nothing in a column %s to group by (columns: %s)"
    local columns = text.sanitise(table.concat(dataset.columns, ", "))
    files.raise_error(dataset.path, message:format(text.format_value(group), columns))
  end
  return column
end

---@class affetto.Grouping
---@field groups integer[] by track
---@field count integer of groups
---@field items integer[] the tracks to assign to folds: all but the repeated music of a pool
---@field unit string "artist", "piece", "track" or a column's name
---@field same_music integer[] by track, the groups that pieces and duplicates alone would make
---@field unknown_artist_count integer of tracks; 0 if another grouping was requested
---@field notes string[]

--- Groups the tracks by duplicates and pieces alone.
---@param dataset affetto.Dataset
---@param first_duplicates integer[]
---@return affetto.Grouping
local function group_by_music(dataset, first_duplicates)
  local found_pieces = pieces.find(dataset)
  local piece_ids, notes = found_pieces.ids, found_pieces.notes
  local undeclared_pairs = {}
  for item, first in ipairs(first_duplicates) do
    local is_declared = piece_ids[item] and piece_ids[item] == piece_ids[first]
    local track, first_track = dataset.tracks[item], dataset.tracks[first]
    -- The music that a pool's corpora share has its own note.
    local spans_corpora = track.corpus and track.corpus ~= first_track.corpus
    if first ~= item and not is_declared and not spans_corpora then
      local prefix = track.corpus and track.corpus .. " " or ""
      table.insert(undeclared_pairs, prefix .. first_track.id .. " = " .. track.id)
    end
  end
  if #undeclared_pairs > 0 then
    local note = "Tracks that share audio, kept in one fold: %s."
    table.insert(notes, note:format(text.format_list(undeclared_pairs)))
  end
  local groups, count = folds.link_groups(#dataset.tracks, { first_duplicates, piece_ids })
  return {
    groups = groups,
    count = count,
    items = list.range(#dataset.tracks),
    unit = next(piece_ids) and "piece" or "track",
    same_music = groups,
    unknown_artist_count = 0,
    notes = notes,
  }
end

--- Pieces and duplicates always stay together; so do artists, unless `group` names another column
--- or is "none".
---@param dataset affetto.Dataset
---@param first_duplicates integer[] by track, the first track that shares its audio
---@param group string? the `group` option
---@return affetto.Grouping
function track_groups.find(dataset, first_duplicates, group)
  local grouping = group_by_music(dataset, first_duplicates)
  local column = group and csv_table.normalise_name(group) or "artist"
  if column == "none" then
    return grouping
  end
  local track_count, unit = #dataset.tracks, column
  local keys
  if group then
    keys = track_groups.read_keys(dataset, column)
    add_default_keys(dataset, column, keys, grouping.notes)
  else
    keys, unit = read_default_keys(dataset)
  end
  if column == "artist" then
    grouping.unknown_artist_count = track_count - #list.sort_keys(keys)
  end
  if not group then
    clear_constant_artists(dataset, keys, grouping.notes)
  end
  if next(keys) then
    local groups, count = folds.link_groups(track_count, { grouping.same_music, keys })
    if count == 1 and not group then
      local note = "Shared pieces link all the artists, so artists cannot be kept apart."
      table.insert(grouping.notes, note)
    else
      grouping.groups, grouping.count, grouping.unit = groups, count, unit
    end
  end
  return grouping
end

return track_groups
