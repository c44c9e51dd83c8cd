--- Converts the arguments of `fit` and `apply` to a source and labels, and results back.
local Series = require("affetto.data.series")
local Source = require("affetto.pipeline.source")
local array = require("affetto.data.array")
local executor = require("affetto.pipeline.executor")
local list = require("affetto.util.list")
local observations = require("affetto.stats.observations")
local text = require("affetto.util.text")

local inputs = {}

--- One track, or a list of them: a file name or samples for an audio input, and a matrix or series
--- for a series input. For a vector input, a matrix has one row per track.
---@alias affetto.Input string|affetto.Array|affetto.Series|(string|affetto.Array|affetto.Series)[]

---@param input any
---@return boolean
local function is_list(input)
  return type(input) == "table" and getmetatable(input) == nil
end

---@param input any
---@return boolean
local function is_matrix(input)
  return array.is_array(input) and not input:is_vector()
end

---@param track any
---@param kind affetto.Kind
---@param rate number?
---@return affetto.Series
local function convert_to_series(track, kind, rate)
  if getmetatable(track) == Series then
    return track
  elseif not array.is_array(track) then
    local expected = kind == "audio" and "file names or arrays of samples" or "an array"
    error(("expected %s, but got %s"):format(expected, text.format_value(track)), 0)
  elseif kind ~= "audio" then
    return Series.new(track, kind == "series" and (rate or 1) or 0)
  elseif not rate or not track:is_vector() then
    error("samples must be a vector, and come with their rate: { rate = 44100 }", 0)
  end
  return Series.new(track:reshape(#track, 1), rate)
end

---@param input affetto.Input
---@param kind affetto.Kind
---@param rate number?
---@return affetto.Source
function inputs.make_source(input, kind, rate)
  local tracks = is_list(input) and input or { input } --[[@as any[] ]]
  local is_track_matrix = kind == "vector" and is_matrix(input)
  if #tracks == 0 or is_track_matrix and #input == 0 then
    error("the input is empty", 0)
  elseif is_track_matrix then
    return Source.from_matrix(input --[[@as affetto.Array]])
  elseif kind == "audio" and type(tracks[1]) == "string" then
    local source = Source.from_files(tracks)
    source:raise_failures()
    return source
  end
  local series = list.map(tracks, function(track)
    return convert_to_series(track, kind, rate)
  end)
  return Source.from_series(series, kind)
end

---@param ratings affetto.Array|table
---@param count integer
---@param noun string what each row is for
---@return affetto.Array
local function convert_to_rows(ratings, count, noun)
  local matrix = observations.to_matrix(ratings)
  if #matrix ~= count then
    error(
      ("there are %d rows of ratings for %s"):format(#matrix, text.format_count(count, noun)),
      0
    )
  end
  return matrix
end

---@param ratings affetto.Array|table
---@param tracks integer
---@return affetto.Array tracks x ratings
function inputs.convert_ratings(ratings, tracks)
  return convert_to_rows(ratings, tracks, "track")
end

--- Returns a function that gives a series' times. Consecutive series on one grid share a vector.
---@return fun(series: affetto.Series): affetto.Array
local function make_times_reader()
  local previous, times ---@type affetto.Series?, affetto.Array
  return function(series)
    local has_same_grid = previous
      and series.rate > 0
      and series.rate == previous.rate
      and series.start == previous.start
      and #series.values == #times
    if not has_same_grid then
      previous, times = series, series:times()
    end
    return times
  end
end

--- Time-varying ratings for each track: {times, values}, or an array with a row for each row of
--- that track's input.
---@param ratings any one track's, or a list
---@param source affetto.Source
---@return affetto.Curve[]
function inputs.convert_curves(ratings, source)
  local tracks = is_list(ratings) and not ratings.times and ratings or { ratings }
  if #tracks ~= #source.items then
    error(
      ("there are ratings for %d of %s"):format(#tracks, text.format_count(#source.items, "track")),
      0
    )
  end
  local get_times = make_times_reader()
  return list.map(tracks, function(track_ratings, item)
    local times, values
    if is_list(track_ratings) and track_ratings.times then
      times, values = array(track_ratings.times, "float64"), track_ratings.values
    elseif source.root.kind == "series" then
      times, values = get_times(source.root.values[item]), track_ratings
    else
      error("ratings of audio must come with their times: { times = ..., values = ... }", 0)
    end
    return { times = times, values = convert_to_rows(values, #times, "time") }
  end)
end

--- The node's values in the form that the input had: arrays for arrays, a list for a list.
---@param node affetto.GraphNode
---@param input affetto.Input
---@return any
function inputs.convert_result(node, input)
  local source = node.source
  if node.kind == "vector" or node.kind == "ratings" then
    local matrix = executor.compute_matrix(node, source.items)
    local is_batch = is_list(input) or source.root.kind == "vector" and is_matrix(input)
    return is_batch and matrix or matrix[1]
  end
  local first = is_list(input) and input[1] or input
  local get_times = make_times_reader()
  local results = list.map(executor.compute_series(node, source.items), function(series, item)
    series.names = node.names
    if not (array.is_array(first) and source.root.kind == "series") then
      return series
    end
    -- A bare matrix has no times, so its rows must be for those of the input.
    local input_series = source.root.values[item]
    local has_input_times = series.start == input_series.start
      and series.rate == input_series.rate
      and #series.values == #input_series.values
    if node.kind ~= "timeline" then
      return series.values
    end
    return has_input_times and series.values:copy("float64") or series:at(get_times(input_series))
  end)
  return is_list(input) and results or results[1]
end

return inputs
