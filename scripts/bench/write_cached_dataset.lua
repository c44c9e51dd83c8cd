--- Writes a large synthetic dataset, and fills the cache as if the default recipe had analysed it:
--- write_cached_dataset.lua SOURCE DIRECTORY TRACK_COUNT
---
--- Only the dataset SOURCE is decoded. Each synthetic track's descriptors and ratings are a mixture of
--- two of its tracks, plus noise, and its fingerprint is random, with the length of a real
--- one. The audio files are placeholders. The table is DIRECTORY/ratings.csv.
local Series = require("affetto.data.series")
local Source = require("affetto.pipeline.source")
local af = require("affetto")
local audio_properties = require("affetto.pipeline.audio_properties")
local audio_validation = require("affetto.pipeline.audio_validation")
local cache = require("affetto.pipeline.cache")
local executor = require("affetto.pipeline.executor")
local files = require("affetto.io.files")
local fingerprints = require("affetto.pipeline.fingerprints")
local list = require("affetto.util.list")
local tabulate = require("affetto.io.tabulate")

local TRACKS_PER_ARTIST = 4
--- Relative to each column's standard deviation.
local NOISE_LEVEL = 0.5
local MAX_SUB_FINGERPRINT = (1 << 24) - 1
local PLACEHOLDER_RATE, PLACEHOLDER_SECONDS = 8000, 5

local dataset, directory, track_count = af.dataset(arg[1]), arg[2], assert(tonumber(arg[3]))

--- The nodes that training reads from the cache.
---@param source affetto.Source
---@return affetto.GraphNode[] nodes the descriptors, the fingerprints, and then the others
local function connect_nodes(source)
  return {
    af.features.descriptors():connect({ source.root }),
    fingerprints.connect(source),
    audio_validation.connect_peaks(source),
    audio_properties.connect(source),
  }
end

--- Random indices from 1 to `length`.
---@param count integer
---@param length integer
---@param seed integer
---@return affetto.Array
local function draw_indices(count, length, seed)
  return (af.array.random(count, nil, { seed = seed }) * length):floor() + 1
end

--- Returns the function that mixes two rows of `values`, and adds noise.
---@param values affetto.Array
---@return fun(rows: affetto.Array, seed: integer): affetto.Array
local function make_mixer(values)
  local noise_scale = values:std(1) * NOISE_LEVEL
  return function(rows, seed)
    local noise = af.array.random(1, values:cols(), { seed = seed, distribution = "normal" })
    return noise * noise_scale + values[rows[1]] * 0.7 + values[rows[2]] * 0.3
  end
end

files.make_directory(directory)
local samples = af.array.zeros(PLACEHOLDER_RATE * PLACEHOLDER_SECONDS)
local paths = list.map(list.range(track_count), function(track)
  local path = files.join_path(directory, track .. ".flac")
  samples[1], samples[2] = track // 256 / 512, track % 256 / 512 -- The cache key is the digest.
  af.audio.write(path, samples, { rate = PLACEHOLDER_RATE })
  return path
end)

local source = dataset:make_source()
local source_nodes = connect_nodes(source)
executor.run(source_nodes, source.items)
local mix_descriptors = make_mixer(executor.compute_matrix(source_nodes[1], source.items))
local mix_ratings = make_mixer(dataset.values)
local nodes = connect_nodes(Source.from_files(paths))
local lines = {
  tabulate.format_csv_line(list.extend({ "file", "artist" }, list.pluck(dataset.ratings, "name"))),
}
for track, path in ipairs(paths) do
  local rows = draw_indices(2, #source.items, 4 * track)
  for index, node in ipairs(nodes) do
    local series = source_nodes[index].values[rows[1]]
    local values = series.values
    if index == 1 then
      values = mix_descriptors(rows, 4 * track + 1):copy("float32")
    elseif index == 2 then
      values = draw_indices(#values, MAX_SUB_FINGERPRINT, 4 * track + 2):copy("float32")
      values = values:reshape(#values, 1)
    end
    cache.save(node, track, Series.new(values, series.rate, series.start))
  end
  local cells = { path, "artist " .. track // TRACKS_PER_ARTIST }
  local ratings = mix_ratings(rows, 4 * track + 3)[1]:totable()
  table.insert(lines, tabulate.format_csv_line(list.extend(cells, ratings)))
end
files.write(files.join_path(directory, "ratings.csv"), table.concat(lines))
