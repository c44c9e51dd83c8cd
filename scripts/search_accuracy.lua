-- Measures searches on 4Q, in a library whose predictions are out-of-fold: each comes from the shipped
-- recipe trained on the four corpora without that track's artist. The embedding uses no labels.
package.path = package.path .. ";scripts/?.lua"
local Database = require("affetto.library.database")
local af = require("affetto")
local argparse = require("argparse")
local directories = require("affetto.library.directories")
local files = require("affetto.io.files")
local labels = require("affetto.datasets.labels")
local list = require("affetto.util.list")
local schema = require("affetto.library.schema")
local shipped_training = require("shipped_training")

local MOODS = { "happy", "angry", "sad", "calm" } -- For the quadrants Q1 to Q4.
local TOP_COUNT, NEIGHBOUR_COUNT, CANDIDATE_COUNT = 30, 5, 30

local parser = argparse("search_accuracy.lua", "Measures --mood and --like on 4Q.")
shipped_training.add_arguments(parser)
parser:option("--folds", "The number of folds.", "5"):convert(tonumber)
parser:option("--seed", "The seed of the folds.", "1"):convert(tonumber)
parser:option("--keep", "Keep the library in this new file.")
local arguments = parser:parse(arg)

local temporary_paths <close> = files.create_temporary_files(1)
local library = arguments.keep or temporary_paths[1]
local tracks = af.dataset(arguments.quadrants).tracks
local paths = list.pluck(tracks, "path")
local summary = af.library.index_files(paths, { library = library })
assert(summary.tracks == #tracks, table.concat(summary.errors, "\n"))
local tracks_by_file = {}
for _, track in ipairs(tracks) do
  tracks_by_file[directories.make_canonical(track.path)] = track
end

---@param test_paths string[]
---@param model affetto.Model
local function replace_predictions(test_paths, model)
  local assignments = list.map(model.info.ratings, function(target)
    return schema.quote_name(target.name) .. " = ?"
  end)
  local sql = "UPDATE predictions SET %s WHERE track_id = (SELECT id FROM tracks WHERE path = ?)"
  local predictions = model:rate_files(test_paths)
  Database.run_update(library, print, function(database)
    assert(#assignments == #database.targets, "the shipped model has other targets than the pool")
    database:run_transaction(function()
      for index, path in ipairs(test_paths) do
        local values = predictions[index].values:totable()
        table.insert(values, directories.make_canonical(path))
        database:execute(sql:format(table.concat(assignments, ", ")), table.unpack(values))
      end
    end)
  end)
end

local pool = shipped_training.open_pool(arguments)
shipped_training.visit_folds(pool, paths, arguments.folds, arguments.seed, replace_predictions)

---@param search_options affetto.SearchOptions
---@return affetto.Track[]
local function find_tracks(search_options)
  local found = af.library.search_tracks(list.merge(search_options, { library = library }))
  return list.take(tracks_by_file, list.pluck(found, "file"))
end

---@param found affetto.Track[]
---@param quadrant string
---@return number
local function compute_precision(found, quadrant)
  local matches = list.filter(found, function(track)
    return track.columns.quadrant == quadrant
  end)
  return #matches / #found
end

local precisions = list.map(MOODS, function(mood, index)
  local precision = compute_precision(find_tracks({ mood = mood, limit = TOP_COUNT }), "Q" .. index)
  print(("Top %d for %s in Q%d: %.3f"):format(TOP_COUNT, mood, index, precision))
  return precision
end)
print(("Mean: %.3f"):format(af.array(precisions):mean()))

local agreements = list.map(tracks, function(track)
  local artist = labels.get_artist_key(track)
  local neighbours = list.filter(
    find_tracks({ like = track.path, limit = CANDIDATE_COUNT }),
    function(neighbour)
      return not artist or labels.get_artist_key(neighbour) ~= artist
    end
  )
  return compute_precision(list.take_first(neighbours, NEIGHBOUR_COUNT), track.columns.quadrant)
end)
local message = "%d nearest neighbours by other artists in the same quadrant: %.3f"
print(message:format(NEIGHBOUR_COUNT, af.array(agreements):mean()))
