-- Synthetic series and tables for the tests of time-varying ratings.
local af = require("affetto")
local core = require("affetto.core")
local json = require("affetto.io.json")
local list = require("affetto.util.list")
local support = require("support")

local timelines = {}

--- One reference case from tests/peers/timeline.py, with its lists as arrays.
function timelines.read_reference_case(name)
  local case = assert(json.decode(support.read_file("tests/fixtures/timeline.json")))[name]
  for field, value in pairs(case) do
    case[field] = type(value) == "table" and af.array(value) or value
  end
  return case
end

--- Independent AR(1) columns of unit variance.
function timelines.make_ar1_series(rows, cols, rho, seed)
  local noise = support.make_normal(rows, cols, seed) * math.sqrt(1 - rho ^ 2)
  noise[1] = noise[1] / math.sqrt(1 - rho ^ 2)
  local feedback = af.array.zeros(cols, cols)
  for column = 1, cols do
    feedback[column][column] = rho
  end
  return core.simulate_feedback(feedback, noise, { #noise })
end

--- The matrix delayed by `lag` rows, padded with its first row.
function timelines.delay_rows(values, lag)
  return core.build_lag_matrix(values, { #values }, { min_lag = lag, max_lag = lag, hold = true })
end

--- Writes a long table without audio. `make_values(track)` returns a matrix with one row per second,
--- and one column for each of the comma-separated `names`.
function timelines.write_table(names, track_count, make_values)
  local lines = { "id,time," .. names }
  for track = 1, track_count do
    for row, values in pairs(make_values(track)) do
      local cells = list.map(values:totable(), function(value)
        return value == value and ("%.5f"):format(value) or ""
      end)
      lines[#lines + 1] = ("p%d,%d,%s"):format(track, row - 1, table.concat(cells, ","))
    end
  end
  return support.write_file("planted.csv", table.concat(lines, "\n") .. "\n")
end

timelines.FEATURES = { "quick", "late", "steady", "idle", "sleepy" }

--- Writes a table with known effects. Arousal rises with `quick` after 1 s, and valence falls with `late` after 3 s. Valence is also
--- higher in tracks where `steady` is high on average. `idle` and `sleepy` have no effect.
function timelines.write_known_effects(track_count, seconds)
  local names = table.concat(timelines.FEATURES, ",") .. ",arousal,valence"
  return timelines.write_table(names, track_count, function(track)
    local x = support.make_normal(seconds, 5, track)
    local levels = support.make_normal(2, nil, 1000 + track)
    x = x * af.array({ 1, 1, 0.05, 1, 0 }) + af.array({ 0, 0, levels[1], levels[2], 0 })
    x = x + timelines.make_ar1_series(seconds, 5, 0.95, 2000 + track) * af.array({ 0, 0, 0, 0, 1 })
    local arousal = timelines.delay_rows(x, 1):take(nil, { 1 }) * 0.15
    local valence = timelines.delay_rows(x, 3):take(nil, { 2 }) * -0.15 + levels[1] * 0.12
    local ratings = af.array.concat({ arousal, valence })
      + support.make_normal(seconds, 2, 3000 + track) * 0.03
    return af.array.concat({ x, ratings:clip(-1, 1) })
  end)
end

function timelines.open_dataset(path, features)
  local declare = { ["*"] = { min = -1, max = 1 } }
  return af.dataset(
    path,
    { timeline = true, features = features or timelines.FEATURES, declare = declare }
  )
end

return timelines
