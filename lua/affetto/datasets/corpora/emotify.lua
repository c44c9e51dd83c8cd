--- Emotify as published: data.csv, with one row per response, beside the directory emotifymusic.
local builder = require("affetto.datasets.csv.builder")
local common = require("affetto.datasets.corpora.common")
local csv_table = require("affetto.io.csv_table")
local files = require("affetto.io.files")

local emotify = { layout_description = "Emotify has data.csv and emotifymusic/" }

local EMOTIONS = require("affetto.targets.gems")
local CREDIT = "Emotify: Aljanaki, Wiering & Veltkamp (2016), Information Processing & Management 52."
  .. " Music from Magnatune; treat as non-commercial."
local TRACKS_PER_GENRE = 100

--- The corpus may be named by its directory or by its table.
---@param path string
---@return string directory, string table_path
local function resolve_paths(path)
  if files.get_type(path) == "directory" then
    return path, files.join_path(path, "data.csv")
  end
  return files.split_path(path), path
end

---@param path string
---@return boolean
function emotify.matches_path(path)
  local directory, table_path = resolve_paths(path)
  return select(2, files.split_path(table_path)) == "data.csv"
    and files.get_type(table_path) == "file"
    and files.get_type(files.join_path(directory, "emotifymusic")) == "directory"
end

--- A track's rating is the fraction of its raters who selected that emotion.
---@param path string
---@param settings affetto.DatasetOptions
---@return affetto.Dataset
function emotify.open(path, settings)
  local directory, table_path = resolve_paths(path)
  if settings.timeline then
    files.raise_error(path, "--timeline does not apply: Emotify has only static ratings")
  end
  local csv = csv_table.read(table_path, { "track_id" }, settings.encoding)
  local genre_column = common.require_column(csv, "genre")
  local function resolve_track(row)
    local id, error_message = common.parse_id(csv, row, "track_id")
    if not id then
      return nil, error_message
    end
    local genre = csv.cells:get(row, genre_column):lower()
    local index_in_genre = (tonumber(id) - 1) % TRACKS_PER_GENRE + 1
    return id, files.join_path(directory, ("emotifymusic/%s/%d.mp3"):format(genre, index_in_genre))
  end
  local layout = {
    csv = csv,
    resolve_track = resolve_track,
    key_column = csv.column.track_id,
    second_key_column = genre_column,
  }
  return builder.build_dataset({
    name = "Emotify",
    credit = CREDIT,
    layouts = { layout },
    default_targets = EMOTIONS,
    scale = { min = 0, max = 1, neutral = 0, kind = "felt" },
  }, settings)
end

return emotify
