--- The tracks that a graph is computed for: audio files, or series in memory.
--- A track that fails is recorded and skipped, without affecting the others.
local GraphNode = require("affetto.pipeline.graph_node")
local Series = require("affetto.data.series")
local cache = require("affetto.pipeline.cache")
local core = require("affetto.core")
local list = require("affetto.util.list")
local progress = require("affetto.util.progress")
local text = require("affetto.util.text")

--- Part of every cache key. Raise it whenever decoding or the downmix gives other samples.
local DECODING_VERSION = 3
--- Part of the cache key of a probe result. Raise it whenever a file's `affetto.AudioInfo` changes.
local PROBE_VERSION = 3

--- What an audio file's header says.
---@class affetto.AudioInfo
---@field rate integer the sample rate, in Hz
---@field channels integer the number of channels
---@field seconds number the duration
---@field artist string? the artist tag, in UTF-8
---@field title string? the title tag, in UTF-8
---@field album string? the album tag, in UTF-8
---@field digest string the XXH3 digest of the file's bytes

---@class affetto.Source
---@field items integer[] the track indices, from 1
---@field root affetto.GraphNode
---@field paths string[]?
---@field info table<integer, affetto.AudioInfo>
---@field labels string[] each track's name in messages
---@field failures table<integer, string> the cause, for each track that failed
---@field nodes table<string, affetto.GraphNode> by key; weak
---@field columns {names: string[], series: affetto.Series[]}? the user's own features
---@field tracks {id: string, columns: table<string, string|false>}[]? those of a dataset
---@field target_columns table<string, any>? the set of their columns that steps must not see
---@field private feature_node affetto.GraphNode?
---@field caches_predictions boolean? whether learned nodes are cached, as suits a trained model
local Source = {}
Source.__index = Source

--- The number of sources made from files. If it rises during a call, that call has read audio.
Source.file_source_count = 0

---@param track_count integer
---@param labels string[]
---@param kind affetto.Kind
---@return affetto.Source
local function create_source(track_count, labels, kind)
  local source = setmetatable({
    items = list.range(track_count),
    labels = labels,
    info = {},
    failures = {},
    nodes = setmetatable({}, { __mode = "v" }),
  }, Source)
  source.root = GraphNode.new_root(source, "decoding " .. DECODING_VERSION, kind)
  return source
end

---@param info affetto.AudioInfo
---@return string
local function get_probe_key(info)
  return ("%s info %d"):format(info.digest, PROBE_VERSION)
end

--- Each file's header information, or the cause of its failure. Loading libav is slow, and it may
--- have to decode the file, so its results are cached.
---@param paths string[]
---@return (affetto.AudioInfo|string)[]
local function probe_files(paths)
  local results, uncached = core.probe_audio(paths), {}
  for item, info in ipairs(results) do
    local needs_libav = type(info) == "table" and not info.rate
    if needs_libav then
      results[item] = cache.get(get_probe_key(info --[[@as affetto.AudioInfo]])) or info
      if results[item] == info then
        table.insert(uncached, item)
      end
    end
  end
  for index, info in ipairs(core.probe_audio(list.take(paths, uncached), true)) do
    results[uncached[index]] = info
    if type(info) == "table" then
      cache.put(get_probe_key(info), info)
    end
  end
  return results
end

--- Probes each file without decoding it, unless `known_info` has the results.
---@param paths string[]
---@param known_info affetto.AudioInfo[]?
---@return affetto.Source
function Source.from_files(paths, known_info)
  local source = create_source(#paths, list.map(paths, text.sanitise), "audio")
  source.paths = paths
  Source.file_source_count = Source.file_source_count + 1
  local task <close> = progress.start("Checking the audio", 1)
  task:begin_step()
  for item, result in ipairs(known_info or probe_files(paths)) do
    if type(result) == "string" then
      source.failures[item] = result
    else
      source.info[item] = result
    end
  end
  return source
end

--- The labels of tracks in memory. Each is formatted only when a message needs it.
---@param track_count integer
---@return string[]
local function make_input_labels(track_count)
  return setmetatable({}, {
    __index = function(_, item)
      if item <= track_count then
        return track_count == 1 and "the input" or "input " .. item
      end
    end,
  })
end

---@param series affetto.Series[]
---@param kind affetto.Kind
---@return affetto.Source
function Source.from_series(series, kind)
  local source = create_source(#series, make_input_labels(#series), kind)
  source.root.values = series
  return source
end

--- A source of vectors. A track's series is made only for a step that does not take matrices.
---@param matrix affetto.Array tracks x features
---@return affetto.Source
function Source.from_matrix(matrix)
  local source = create_source(#matrix, make_input_labels(#matrix), "vector")
  source.root.matrix = matrix
  setmetatable(source.root.values, {
    __index = function(values, item)
      values[item] = Series.new(matrix[item])
      return values[item]
    end,
  })
  return source
end

--- The node of the user's static features. It has no parent, so that using it decodes no audio.
---@return affetto.GraphNode
function Source:get_feature_node()
  if not self.feature_node then
    local node = GraphNode.new_root(self, "track features", "vector")
    node.names, node.values = self.columns.names, list.concat(self.columns.series)
    node.is_cacheable = false -- Cache keys cover only the audio.
    self.feature_node = node
  end
  return self.feature_node
end

--- A track's id, and a copy of its cells except the targets. Outside a dataset, the id is the file's
--- path, or the track's index, and there are no cells.
---@param item integer
---@return {id: string, columns: table<string, string|false>}
function Source:get_metadata(item)
  local track = self.tracks and self.tracks[item]
  if not track then
    return { id = self.paths and self.paths[item] or tostring(item), columns = {} }
  end
  local columns = {}
  for name, cell in pairs(track.columns) do
    if not self.target_columns[name] then
      columns[name] = cell
    end
  end
  return { id = track.id, columns = columns }
end

--- A digest of `get_metadata`, which is exact for any bytes.
---@param item integer
---@return string
function Source:digest_metadata(item)
  local metadata = self:get_metadata(item)
  local parts = { string.pack("s", metadata.id) }
  for _, name in ipairs(list.sort_keys(metadata.columns)) do
    table.insert(parts, string.pack("ss", name, metadata.columns[name] or ""))
  end
  return core.compute_digest(table.concat(parts))
end

--- "label: cause", or nil if the track has not failed.
---@param item integer
---@return string?
function Source:describe_failure(item)
  return self.failures[item] and self.labels[item] .. ": " .. self.failures[item]
end

--- Raises an error with one line for each track that has failed, if any has.
function Source:raise_failures()
  if next(self.failures) then
    local lines = list.map(list.sort_keys(self.failures), function(item)
      return self:describe_failure(item)
    end)
    error(table.concat(lines, "\n"), 0)
  end
end

return Source
