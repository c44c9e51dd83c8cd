local af = require("affetto")
local curves = require("affetto.data.curves")
local list = require("affetto.util.list")
local missing = require("affetto.data.missing")
local support = require("support")
local timelines = require("timelines")

local assert_close, assert_raises, stats = support.assert_close, support.assert_raises, af.stats

--- Independent AR(0.95) series for pieces of the given lengths, and each row's piece.
local function make_autocorrelated_pieces(lengths, cols, seed)
  local parts = list.map(lengths, function(length, piece)
    return timelines.make_ar1_series(length, cols, 0.95, 100 * seed + piece)
  end)
  return af.array.stack(parts), curves.repeat_by_row(list.range(#lengths), lengths)
end

--- Flips each column's arbitrary sign to match the expected one.
local function align_signs(expected, actual)
  return actual * ((expected * actual):sum(1):greater(0) * 2 - 1)
end

describe("RMS error", function()
  it("skips missing pairs", function()
    assert_close(math.sqrt(12.5), stats.rms({ 0, 0, 0 / 0 }, { 3, 4, 1 }), 1e-12)
    assert_raises(function()
      stats.rms({ 1, 2 }, { 1 })
    end, "shapes")
  end)
end)

describe("lambda", function()
  it("recovers |rho| of Gaussian data, with its sign in r", function()
    for seed, rho in ipairs({ -0.9, -0.5, 0.2, 0.7, 0.99 }) do
      local z = support.make_normal(2, 5000, seed)
      local actual = stats.dependence(z[1], z[1] * rho + z[2] * math.sqrt(1 - rho ^ 2))
      assert_close({ math.abs(rho), rho }, { actual.lambda, actual.r }, 0.03)
      assert_close(-0.5 * math.log(1 - actual.lambda ^ 2), actual.information, 1e-9)
    end
  end)

  it("stays near zero on 150 independent points", function()
    local lambdas = af.array(list.map(list.range(300), function(seed)
      local z = support.make_normal(2, 150, seed)
      return stats.dependence(z[1], z[2]).lambda
    end))
    assert.is_true(lambdas:mean() < 0.05 and lambdas:greater(0.2):mean() < 0.05)
  end)

  it("detects a non-monotonic relation that r misses", function()
    local z = support.make_normal(2, 150, 1)
    local x = af.array.range(-1, 1, 2 / 149)
    local actual = stats.dependence(x, x ^ 2 + z[2] * 0.05)
    assert.is_true(actual.lambda > 0.8 and math.abs(actual.r) < 0.05)
  end)

  it("finds no dependence in ties or a constant", function()
    local z = support.make_normal(2, 400, 1)
    assert.is_true(stats.dependence(z[1]:greater(1), z[2]:floor()).lambda < 0.15)
    local actual = stats.dependence(z[1] * 0 + 0.1, z[2])
    assert.is_true(actual.lambda == 0 and actual.r ~= actual.r)
  end)
end)

describe("the mismatched-piece null", function()
  local LENGTHS = { 150, 120, 150, 170, 150, 140, 150, 160 }

  it("holds on independent AR(0.95) series, whose lambda is far from zero", function()
    local runs = list.map(list.range(100), function(seed)
      local z, pieces = make_autocorrelated_pieces(LENGTHS, 2, seed)
      return stats.within_pieces(z:column(1), z:column(2), { pieces = pieces, permutations = 39 })
    end)
    local function collect_field(field)
      return af.array(list.pluck(runs, field))
    end
    assert.is_true(collect_field("lambda"):mean() > 0.25)
    assert_close(collect_field("lambda"):mean(), collect_field("lambda_null"):mean(), 0.02)
    for _, field in ipairs({ "lambda_p", "r_p" }) do
      assert.is_true(collect_field(field):less(0.051):mean() <= 0.1)
      assert_close(0.5, collect_field(field):mean(), 0.1)
    end
  end)

  it("is exceeded by a prediction that tracks each piece, and not by a shared drift", function()
    local z, pieces = make_autocorrelated_pieces(LENGTHS, 2, 1)
    local actual =
      stats.within_pieces(z:column(1) + z:column(2) / 2, z:column(1), { pieces = pieces })
    assert.is_true(
      actual.r_p < 0.01 and actual.lambda_p < 0.01 and actual.r_low > actual.r_null_high
    )
    assert_close(
      stats.dependence(
        z:column(1):slice({ 151, 270 }),
        (z:column(1) + z:column(2) / 2):slice({ 151, 270 })
      ).r,
      actual.pieces[2].r,
      1e-12
    )
    local drift = af.array.range(0, 1189) % 119
    pieces = (af.array.range(0, 1189) / 119):floor():totable()
    actual = stats.within_pieces(drift, drift / 20 + z:column(1), { pieces = pieces })
    assert.is_true(actual.r > 0.7 and actual.r_p == 1)
  end)
end)

describe("CCA", function()
  local case = timelines.read_reference_case("cca")

  it("matches statsmodels", function()
    local actual = stats.cca(case.x, case.y)
    assert_close(case.correlations, actual.correlations, 1e-8)
    assert_close(case.wilks, actual.wilks, 1e-8)
    local TESTS, square =
      { "wilks", "df1", "df2", "f", "p" }, stats.cca(case.x:slice(nil, { 1, 3 }), case.y)
    assert_close(case.manova, af.array.stack(list.take(actual, TESTS)):column(1), 1e-8)
    assert_close(case.square:slice({ 2, 6 }), af.array.stack(list.take(square, TESTS)), 1e-8)
    local loadings = af.array.stack({ case.x_loadings, case.y_loadings })
    assert_close(
      loadings,
      align_signs(loadings, af.array.stack({ actual.x_loadings, actual.y_loadings })),
      1e-8
    )
  end)

  it("is invariant to constant, collinear and missing data, and reports them", function()
    local x =
      af.array.concat({ case.x, af.array.ones(40, 1) * 0.1, case.x:sum(2):reshape(40, 1) * 1e6 })
    local actual =
      stats.cca(af.array.stack({ x, x[1] * (0 / 0) }), af.array.stack({ case.y, case.y[1] }))
    assert_close(stats.cca(case.x, case.y).p, actual.p, 1e-8)
    assert.matches("Constant in x.*column 5.*Collinear.*1 row", table.concat(actual.notes))
    assert_raises(function()
      stats.cca(case.x, case.y * 0)
    end, "cca: every column of the second set is constant")
    assert_raises(function()
      stats.cca(case.x:slice({ 1, 8 }), case.y:slice({ 1, 8 }))
    end, "8 rows are too few")
  end)

  it("has an inflated parametric p on autocorrelated series, but a valid permutation p", function()
    local parametric_rejections, permutation_rejections = 0, 0
    for seed = 1, 100 do
      local z, pieces = make_autocorrelated_pieces({ 40, 60, 50, 80, 30, 50, 70, 40 }, 4, seed)
      local actual = stats.cca(
        z:slice(nil, { 1, 2 }),
        z:slice(nil, { 3, 4 }),
        { pieces = pieces, permutations = 39 }
      )
      parametric_rejections = parametric_rejections + (actual.p[1] <= 0.05 and 1 or 0)
      permutation_rejections = permutation_rejections + (actual.p_permuted[1] <= 0.05 and 1 or 0)
    end
    assert.is_true(parametric_rejections > 80 and permutation_rejections <= 10)
  end)

  it("finds one planted pair by permutation, and no second", function()
    local z, pieces = make_autocorrelated_pieces({ 60, 60, 60, 60, 60, 60, 60, 60, 60, 60 }, 4, 3)
    local y = z:slice(nil, { 3, 4 }) + z:slice(nil, { 1, 2 }) * af.array({ 2, 0 })
    local p = stats.cca(z:slice(nil, { 1, 2 }), y, { pieces = pieces }).p_permuted
    assert.is_true(p[1] < 0.01 and p[2] > 0.05)
  end)
end)

describe("the bindings for series", function()
  it("raise or return, and never crash, whatever the shapes", function()
    local core, zeros = require("affetto.core"), af.array.zeros
    local settings =
      { min_lag = 0, max_lag = 2, permutations = 2, blocks = { 2 }, information = true, seed = 1 }
    local arrays = {
      zeros(0),
      zeros(0, 2),
      zeros(6, 0),
      zeros(6, 1),
      zeros(2, 2) / 0,
      1 / zeros(6, 1),
      support.make_normal(6, 1, 1),
    }
    local raised = 0
    for _, a in ipairs(arrays) do
      for _, b in ipairs(arrays) do
        for _, lengths in ipairs({ {}, { 1, 5 }, { 2 }, { -1, 7 }, "6" }) do
          for _, call in ipairs({
            { core.fit_cca, a, b, lengths, settings },
            { core.score_track_permutations, a, b, lengths, settings },
            { core.fit_least_squares, a, b, lengths, { autocorrelated = true } },
            { core.build_lag_matrix, a, lengths, settings },
            { core.simulate_feedback, a, b, lengths },
            { core.find_largest_pole, a },
            {
              core.resample_curves,
              { { values = a, times = b } },
              { { rate = 1, start = 0 } },
              lengths,
            },
            { core.compute_imputed_statistics, a },
            { core.scale_columns, a, b, b, b },
          }) do
            assert.is_function(call[1])
            local ok, outcome = pcall(table.unpack(call))
            assert(ok or type(outcome) == "string")
            raised = raised + (ok and 0 or 1)
          end
        end
      end
    end
    assert.is_true(raised > 1000)
  end)
end)

describe("LDA", function()
  local case = timelines.read_reference_case("lda")

  it("matches scikit-learn, whatever constant or collinear columns are added", function()
    local degenerate_x =
      af.array.concat({ case.x, af.array.ones(48, 1), case.x:take(nil, { 2 }) * -3 })
    for _, x in ipairs({ case.x, degenerate_x }) do
      local actual = stats.lda(x, case.classes)
      assert_close(case.explained, actual.explained, 1e-8)
      assert_close(case.correlations, actual.correlations, 1e-8)
      local both = af.array.stack({ case.scores, case.structure })
      assert_close(
        both,
        align_signs(both, af.array.stack({ actual.scores, actual.structure:slice({ 1, 5 }) })),
        1e-8
      )
    end
  end)

  it("cuts quadrants at the neutral point, and reports an empty one", function()
    local quadrants, notes = stats.quadrants({ 6, 9, 1, 5, 0 / 0 }, { 6, 4, 4, 5, 9 }, 5)
    assert.same(
      { 1, 2, 3, 1, "Quadrant 4 is empty." },
      list.extend({ table.unpack(quadrants, 1, 4) }, notes)
    )
    assert.is_true(quadrants[5] ~= quadrants[5])
    local actual = stats.lda(case.x, missing.mask(case.classes, case.classes:greater(3)))
    assert.same({ { 1, 2, 3 }, 2 }, { actual.classes, #actual.correlations })
    assert_raises(function()
      stats.lda(case.x, case.classes * 0 + 1)
    end, "at least two classes")
    assert_raises(function()
      stats.lda(af.array.concat({ case.x, case.classes:reshape(48, 1) }), case.classes)
    end, "separates them perfectly")
  end)
end)
