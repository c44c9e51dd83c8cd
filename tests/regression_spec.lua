local af = require("affetto")
local core = require("affetto.core")
local list = require("affetto.util.list")
local support = require("support")
local timelines = require("timelines")

local assert_close = support.assert_close

local function make_inputs(track_count, row_count, column_count)
  return list.map(list.range(track_count), function(seed)
    return support.make_normal(row_count, column_count, seed)
  end)
end

describe("stepwise regression", function()
  it("matches statsmodels' generalised least squares with AR(1) errors", function()
    local case = timelines.read_reference_case("autocorrelated_regression")
    local weights, rho = core.fit_least_squares(
      case.x,
      case.y:reshape(60, 1),
      { 60 },
      { autocorrelated = true }
    )
    assert_close(case.weights, weights[1], 1e-7)
    assert_close(case.rho, rho[1], 1e-7)
  end)

  it("fits several targets as it fits each alone, whichever rows they lack", function()
    local x, y = support.make_normal(90, 2, 1), support.make_normal(90, 4, 2)
    y[7][3], y[7][4], y[50][3], y[50][4] = 0 / 0, 0 / 0, 0 / 0, 0 / 0
    local lengths = { 40, 50 }
    local weights, rho =
      core.fit_least_squares(x, y, lengths, { autocorrelated = true, max_lag = 2 })
    local lagged = core.build_lag_matrix(x, lengths, { min_lag = 0, max_lag = 2, hold = true })
    for target = 1, 4 do
      local expected_weights, expected_rho =
        core.fit_least_squares(lagged, y:take(nil, { target }), lengths, { autocorrelated = true })
      assert_close(expected_weights[1], weights[target], 1e-9)
      assert_close(expected_rho[1], rho[target], 1e-8)
    end
  end)

  it("selects the true lags, and estimates the errors' autocorrelation", function()
    local x = make_inputs(10, 200, 3)
    local y = list.map(x, function(track, index)
      local signal = timelines.delay_rows(track, 2):take(nil, { 1 }) * 2 - track:take(nil, { 3 })
      return signal + timelines.make_ar1_series(200, 1, 0.8, 50 + index) + 5
    end)
    local state = af.learn.stepwise({ enter = 0.001, leave = 0.002 }):fit(x, y):state()
    local weights = state.weights:reshape(5, 3)
      * state.target_scaler.scale[1]
      / state.feature_scaler.scale
    assert_close(
      { { 0, 0, -1 }, { 0, 0, 0 }, { 2, 0, 0 }, { 0, 0, 0 }, { 0, 0, 0 } },
      weights,
      0.03
    )
    assert.equal(2, weights:abs():greater(0):sum())
    assert_close(0.8, state.rho[1], 0.03)
  end)

  it("removes a predictor that later ones make redundant", function()
    local x = support.make_normal(300, 4, 1)
    local sum = x:take(nil, { 1 }) + x:take(nil, { 2 })
    local design = af.array.concat({ sum + x:take(nil, { 3 }) * 0.5, x:take(nil, { 1, 2 }) })
    local settings = { stepwise = true, enter = 0.01, leave = 0.02 }
    local weights =
      core.fit_least_squares(design, sum + x:take(nil, { 4 }) * 0.1, { 300 }, settings)[1]
    assert.equal(0, weights[1])
    assert_close({ 0, 1, 1, 0 }, weights, 0.02)
  end)
end)

describe("ARX", function()
  local function simulate_system(track)
    local y = af.array.zeros(#track, 2)
    for t = 2, #track do
      y[t] =
        { 0.9 * y[t - 1][1] + track[t - 1][1], 0.5 * y[t - 1][2] + 0.2 * y[t - 1][1] - track[t][2] }
    end
    return y
  end

  it("identifies a coupled system, and simulates it on new input", function()
    local x = make_inputs(5, 100, 2)
    local test_input = support.make_normal(200, 2, 99)
    local model = af.learn.arx({ order = 1, lags = 1 }):fit(x, list.map(x, simulate_system))
    assert_close(0.9, core.find_largest_pole(model:state().feedback), 1e-9)
    assert_close(
      simulate_system(test_input):slice({ 150, 200 }),
      model:apply(test_input):slice({ 150, 200 }),
      1e-5
    )
  end)

  it("stays stable when the targets grow exponentially", function()
    local growth = (af.array.range(1, 60) * 0.05):exp()
    local model = af.learn.arx():fit(support.make_normal(60, 1, 1), growth)
    assert_close(0.999, core.find_largest_pole(model:state().feedback), 1e-9)
  end)

  it("rejects targets that are too sparse for its order", function()
    support.assert_raises(function()
      af.learn
        .arx()
        :fit(support.make_normal(60, 1, 1), { times = { 0, 10, 20 }, values = { 1, 2, 3 } })
    end, "arx: order is 2, so every target must be rated at 3 consecutive frames")
  end)
end)
