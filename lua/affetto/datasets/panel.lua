--- The panel of raters of one track: each rater's response, and their mean.
local array = require("affetto.data.array")
local arrays = require("affetto.datasets.arrays")
local core = require("affetto.core")
local curves = require("affetto.data.curves")
local list = require("affetto.util.list")

--- If the distinct times outnumber the longest response's by more than this ratio, the raters were
--- not sampled on a shared clock.
local MAX_SHARED_CLOCK_RATIO = 1.5
--- Bursts of samples imply a high rate, which could make a regular grid far larger than the data.
local MAX_GRID_EXPANSION = 100

--- One rater's ratings of one track.
---@class affetto.Response
---@field listener string? the rater's name, if the table names raters
---@field columns table<string, string|false> its cells by column name; false where its rows disagree
---@field curve affetto.Curve its ratings; if static, one row at time 0

--- The individual responses to one track.
---@class affetto.Panel
---@field place table<string, integer> by target name, its column index in the curves
---@field responses affetto.Response[] each rater's ratings of the track
---@field listeners (string|false)[] by response, the rater's name; false if anonymous
---@field package stacked affetto.Curve the responses' curves, concatenated
---@field package lengths integer[] by response, its number of rows
---@field package read_metadata fun(): table<string, string|false>[]
---@field package cached_mean affetto.Merged|false
local Panel = {}

--- Builds `responses` lazily, since few callers need them one by one.
---@param key string
---@return any
function Panel:__index(key)
  if key ~= "responses" then
    return Panel[key]
  end
  local times = self.stacked.times:split(self.lengths)
  local values = self.stacked.values:split(self.lengths)
  self.responses = list.map(self.read_metadata(), function(columns, index)
    local curve = { times = times[index], values = values[index] }
    return { listener = self.listeners[index] or nil, columns = columns, curve = curve }
  end)
  return self.responses
end

---@param column_indices table<string, integer> by target name
---@param stacked affetto.Curve
---@param lengths integer[]
---@param rater_names (string|false)[]
---@param read_metadata fun(): table<string, string|false>[] returns each response's `columns`
---@return affetto.Panel
function Panel.new(column_indices, stacked, lengths, rater_names, read_metadata)
  return setmetatable({
    place = column_indices,
    stacked = stacked,
    lengths = lengths,
    listeners = rater_names,
    read_metadata = read_metadata,
    cached_mean = false,
  }, Panel)
end

--- The panel of the responses for which `keep` returns true.
---@param keep fun(response: affetto.Response): any
---@return affetto.Panel
function Panel:filter(keep)
  local kept = list.filter(self.responses, keep)
  -- The empty arrays give the result its shape if no response is kept.
  local times, values = { array.zeros(0) }, { self.stacked.values:take({}) }
  local lengths, rater_names = {}, {}
  for index, response in ipairs(kept) do
    times[index], values[index] = response.curve.times, response.curve.values
    lengths[index] = #response.curve.times
    rater_names[index] = response.listener or false
  end
  local stacked = { times = array.concat(times), values = array.stack(values) }
  return Panel.new(self.place, stacked, lengths, rater_names, function()
    return list.pluck(kept, "columns")
  end)
end

--- The panel with only the targets `old_names`, converted and stored under `new_names`.
---@param old_names string[]
---@param new_names string[]
---@param convert_values fun(values: affetto.Array): affetto.Array
---@param convert_cells fun(cells: table): table for each response's `columns`
---@return affetto.Panel
function Panel:convert(old_names, new_names, convert_values, convert_cells)
  local values = convert_values(self.stacked.values:take(nil, list.take(self.place, old_names)))
  local stacked = { times = self.stacked.times, values = values }
  return Panel.new(list.invert(new_names), stacked, self.lengths, self.listeners, function()
    return list.map(self.read_metadata(), convert_cells)
  end)
end

--- The unweighted mean over raters at each time.
---@class affetto.Merged: affetto.Curve
---@field regridded affetto.Curve? if the responses were resampled to a regular grid, their concatenation on that grid

--- A regular grid that covers all the responses, at their typical rate to two significant digits.
---@param all_times affetto.Array
---@param response_times affetto.Array[]
---@return affetto.Array grid, number rate in Hz
local function make_grid(all_times, response_times)
  local function fit_grid(exact_rate)
    local rate = tonumber(("%.2g"):format(exact_rate)) --[[@as number]]
    return rate, all_times:min() * rate + 0.5, all_times:max() * rate + 0.5
  end
  local rate, first, last = fit_grid(curves.estimate_rate(response_times))
  if (last - first) * #response_times > MAX_GRID_EXPANSION * #all_times then
    rate, first, last = fit_grid(rate * #all_times / #response_times / (last - first))
  end
  return array.range(math.floor(first), math.floor(last)) / rate, rate
end

--- Averages responses whose clocks differ, after resampling each to one regular grid.
---@param stacked affetto.Curve
---@param lengths integer[]
---@return affetto.Merged
local function average_on_grid(stacked, lengths)
  local response_times = stacked.times:split(lengths)
  local grid, rate = make_grid(stacked.times, response_times)
  local resampled = array.stack(list.map(stacked.values:split(lengths), function(values, index)
    local curve = { times = response_times[index], values = values }
    return curves.resample(curve, { rate = rate, start = grid[1] }, #grid)
  end))
  local means = resampled:reshape(#lengths, #grid * resampled:cols()):nanmean(1)
  return {
    times = grid,
    values = means:reshape(#grid, resampled:cols()),
    regridded = { times = (array.zeros(#lengths, 1) + grid):flatten(), values = resampled },
  }
end

---@param stacked affetto.Curve
---@param lengths integer[]
---@return affetto.Merged
local function average_responses(stacked, lengths)
  if #lengths <= 1 then
    return stacked --[[@as affetto.Merged]]
  end
  local times, values = core.merge_responses(stacked.times, stacked.values)
  local has_curves = #stacked.times > #lengths
  if has_curves and #times > MAX_SHARED_CLOCK_RATIO * array(lengths):max() then
    return average_on_grid(stacked, lengths)
  end
  return { times = times, values = values }
end

--- The mean over raters at each time.
---@return affetto.Merged
function Panel:mean()
  local mean = self.cached_mean or average_responses(self.stacked, self.lengths)
  self.cached_mean = mean
  return mean
end

--- The responses' curves, concatenated, on the time base of their mean.
---@return affetto.Curve stacked, integer[] lengths each response's number of rows
function Panel:aligned()
  local mean = self:mean()
  if not mean.regridded then
    return self.stacked, self.lengths
  end
  local lengths = list.map(self.lengths, function()
    return #mean.times
  end)
  return mean.regridded, lengths
end

--- One target's ratings as times x responses, with NaN where one is missing.
---@param name string the target
---@param times affetto.Array? limits the rows to the range of these sorted times, in seconds
---@return affetto.Array
function Panel:matrix(name, times)
  local mean_times = self:mean().times
  local stacked, lengths = self:aligned()
  -- The mean's times come first, so their codes are their row indices.
  local time_codes = core.encode_labels(array.concat({ mean_times, stacked.times }))
  local rows = time_codes:slice({ #mean_times + 1, -1 })
  local flat_offsets = (rows - 1) * #lengths + arrays.repeat_indices(lengths) - 1
  local values = stacked.values:take(nil, { self.place[name] })
  local matrix = curves
    .resample({ times = flat_offsets, values = values }, { rate = 1, start = 0 }, #mean_times * #lengths)
    :reshape(#mean_times, #lengths)
  if not times then
    return matrix
  end
  local first_row = mean_times:less(times[1]):sum() + 1
  local last_row = #matrix - mean_times:greater(times[#times]):sum()
  return matrix:slice({ first_row, last_row })
end

return Panel
