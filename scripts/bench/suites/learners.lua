--- The learners on synthetic data: fitting, and predicting a tenth as many new tracks.
local af = require("affetto")
local core = require("affetto.core")
local files = require("affetto.io.files")
local fixtures = require("bench.fixtures")
local list = require("affetto.util.list")
local lower_bounds = require("bench.lower_bounds")

local ROWS_PER_PIECE, FEATURES = 60, "a,b,c,d,e,f"

---@param learner string
---@return bench.Job
local function make_static_job(learner)
  return {
    name = learner,
    prepare = function(inputs)
      return function()
        local model = af.learn[learner]():fit(inputs.tracks, inputs.ratings)
        return af.stats.rms(model:apply(inputs.test_tracks), inputs.test_ratings)
      end
    end,
  }
end

local svr_job = make_static_job("svr")
function svr_job.time_lower_bound(inputs)
  return lower_bounds.time_libsvm("fit_svr", svr_job.prepare(inputs))
end

local suite = { jobs = { svr_job, make_static_job("gp") } }

for _, name in ipairs({ "stepwise", "arx", "elman_bptt", "gru" }) do
  local is_network = name == "gru" or name == "elman_bptt"
  local settings = is_network and { networks = 1, epochs = 10, ahead = 0 } or {}
  table.insert(suite.jobs, {
    name = name,
    core_count = 1,
    prepare = function(inputs)
      local lengths = (af.array.ones(#inputs.x // ROWS_PER_PIECE) * ROWS_PER_PIECE):totable()
      local x, y = inputs.x:split(lengths), inputs.y:split(lengths)
      local test_count = #x // 10
      return function()
        local predicted = af.learn[name](settings):fit(x, y):apply(list.take_first(x, test_count))
        return af.stats.rms(
          af.array.stack(predicted --[[@as table]]),
          inputs.y:slice({ 1, test_count * ROWS_PER_PIECE })
        )
      end
    end,
  })
  table.insert(suite.jobs, {
    name = name,
    make_arguments = function(inputs)
      local recipe = fixtures.get_path("recipe.lua")
      local settings_source = is_network and "{ networks = 1, epochs = 10, ahead = 0 }" or ""
      files.write(recipe, ("return { af.learn.%s(%s) }"):format(name, settings_source))
      local arguments = { "train", inputs.table, "--timeline", "--features", FEATURES }
      return list.extend(
        arguments,
        { "--recipe", recipe, "-o", fixtures.get_path("trained.model") }
      )
    end,
  })
end

---@param size integer
---@return table
function suite.make_inputs(size)
  local track_count, piece_count = 440 * size, 500 * size
  local tracks = fixtures.draw_normal(track_count, 12, 1):dot(fixtures.draw_normal(12, 200, 2))
    + fixtures.draw_normal(track_count, 200, 3) * 3
  local ratings = (tracks:slice(nil, { 1, 9 }) / 5):tanh()
    + fixtures.draw_normal(track_count, 9, 4) / 4
  local x = fixtures.draw_normal(piece_count * ROWS_PER_PIECE, 6, 5)
  local lagged = core.build_lag_matrix(x, { #x }, { min_lag = 0, max_lag = 2, hold = true })
  local y = (lagged:dot(fixtures.draw_normal(18, 2, 6)) / 5):tanh()
    + fixtures.draw_normal(#x, 2, 7) / 10
  local rows = list.map(af.array.concat({ x, y }):totable(), function(row, index)
    return list.extend({ "p" .. (index - 1) // ROWS_PER_PIECE, (index - 1) % ROWS_PER_PIECE }, row)
  end)
  local header = { "id", "time", "a", "b", "c", "d", "e", "f", "arousal", "valence" }
  local train_rows, test_rows = { 1, 400 * size }, { 400 * size + 1, -1 }
  return {
    label = ("%d tracks; %d pieces"):format(400 * size, piece_count),
    tracks = tracks:slice(train_rows),
    ratings = ratings:slice(train_rows),
    test_tracks = tracks:slice(test_rows),
    test_ratings = ratings:slice(test_rows),
    x = x,
    y = y,
    table = fixtures.write_table("pieces.csv", header, rows),
  }
end

return suite
