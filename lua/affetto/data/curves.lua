--- Curves: values at irregular times, as raters give them, and their conversion to regular series.
local Series = require("affetto.data.series")
local array = require("affetto.data.array")
local core = require("affetto.core")
local list = require("affetto.util.list")

local curves = {}

--- Values at stated times.
---@class affetto.Curve
---@field times affetto.Array in seconds, ascending
---@field values affetto.Array times x columns; NaN where missing

--- Resamples a curve on a regular grid. Each row is the weighted mean of the values within one period
--- of it, or NaN, so a denser curve is averaged and a gap is never interpolated.
---@param curve affetto.Curve
---@param grid {rate: number, start: number}
---@param row_count integer
---@return affetto.Array
function curves.resample(curve, grid, row_count)
  return core.resample_curves({ curve }, { grid }, { row_count })
end

--- The sampling rate of some ascending times, in Hz. It is robust to gaps and rounding.
---@param time_vectors affetto.Array[]
---@return number? rate nil if no vector has two times
function curves.estimate_rate(time_vectors)
  return core.estimate_rate(time_vectors)
end

--- The curve as a series that starts at its first time.
---@param curve affetto.Curve
---@param rate number
---@return affetto.Series
function curves.to_series(curve, rate)
  local grid = { rate = rate, start = curve.times[1] }
  local row_count = math.floor((curve.times[#curve.times] - grid.start) * rate + 0.5) + 1
  return Series.new(curves.resample(curve, grid, row_count), rate, grid.start)
end

--- The indices of the rows that have at least one value other than NaN.
---@param values affetto.Array
---@return affetto.Array
function curves.find_nonempty_rows(values)
  return values:isnan():sum(2):less(values:cols()):find()
end

--- The curve's given columns, at the times from `from` to `to` at which any of them has a value.
---@param curve affetto.Curve
---@param columns integer[]
---@param from number?
---@param to number?
---@return affetto.Curve
function curves.select(curve, columns, from, to)
  local times, values = core.select_curve(curve.times, curve.values, columns, from, to)
  return { times = times, values = values }
end

--- The mean of each curve: curves x columns.
---@param curve_list affetto.Curve[]
---@return affetto.Array
function curves.compute_means(curve_list)
  return array.stack(list.map(curve_list, function(curve)
    return curve.values:nanmean(1)
  end))
end

--- Stacks matrices vertically, and returns the number of rows of each.
---@param matrices affetto.Array[]
---@return affetto.Array stacked, integer[] lengths
function curves.stack(matrices)
  local lengths = {}
  for index, matrix in ipairs(matrices) do
    lengths[index] = #matrix
  end
  return array.stack(matrices), lengths
end

--- Each track's value, repeated once for each of its rows.
---@generic T
---@param track_values T[]
---@param lengths integer[]
---@return T[]
function curves.repeat_by_row(track_values, lengths)
  local repeated = {}
  for track, length in ipairs(lengths) do
    for _ = 1, length do
      repeated[#repeated + 1] = track_values[track]
    end
  end
  return repeated
end

return curves
