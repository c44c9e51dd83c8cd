local KernelCache = require("affetto.estimators.gaussian_process.kernel_cache")
local af = require("affetto")
local assessment = require("affetto.pipeline.assessment")
local core = require("affetto.core")
local inference = require("affetto.estimators.gaussian_process.inference")
local inputs = require("affetto.pipeline.inputs")
local list = require("affetto.util.list")
local posterior = require("affetto.estimators.gaussian_process.posterior")
local support = require("support")
local training = require("affetto.estimators.gaussian_process.training")

local assert_close, make_normal = support.assert_close, support.make_normal
local NAN = 0 / 0

local function invert_matrix(symmetric)
  local values, vectors = symmetric:eigen()
  return vectors:transpose():dot(vectors / values:reshape(#values, 1))
end

local function make_identity(size)
  local indices = af.array.range(1, size)
  return 1 - (indices - indices:reshape(size, 1)):abs():greater(0)
end

describe("the Gaussian-process core", function()
  it("maps a skewed column onto normal scores, and missing or constant values onto 0", function()
    local scores = make_normal(20000, 1, 1)
    local x = af.array.concat({ scores:exp(), scores * 0 + 7 })
    local mapped = core.gaussianise(x, core.compute_quantiles(x))
    local central = list.filter(list.range(#x), function(row)
      return math.abs(scores[row][1]) < 2.2
    end)
    assert_close(scores:take(central), mapped:take(central, { 1 }), 0.07)
    local invalid_values = af.array({ { NAN, 9 }, { 1e30, NAN } })
    assert_close(
      { { 0, 0 }, { 3, 0 } },
      core.gaussianise(invalid_values, core.compute_quantiles(x)),
      0
    )
  end)

  it("sums the feature groups' Cauchy kernels", function()
    local a, b = make_normal(3, 21, 1), make_normal(37, 21, 2)
    local actual = core.compute_similarity(a, b, { 2, 19 }, af.array({ 0.3, 0.7 }))
    for row = 1, #a do
      local squares = (b - a[row]) ^ 2
      local first, second =
        squares:slice(nil, { 1, 2 }):sum(2), squares:slice(nil, { 3, 21 }):sum(2)
      assert_close(0.3 / (1 + first) + 0.7 / (1 + second), actual[row], 1e-6)
    end
    local weights = af.array({ 0.3, 0.7 })
    local symmetric = core.compute_similarity(b, b, { 2, 19 }, weights)
    assert_close(core.compute_similarity(b:copy(), b, { 2, 19 }, weights), symmetric, 0)
  end)

  it("rounds a row of similarities in the same way in a batch of any size", function()
    local x, widths, weights = make_normal(530, 23, 1), { 6, 3, 14 }, af.array({ 0.4, 0, 0.6 })
    local expected = core.compute_similarity(x, x, widths, weights)
    for _, range in ipairs({ { 530, 530 }, { 2, 5 }, { 7, 11 }, { 460, 529 } }) do
      local actual = core.compute_similarity(x:slice(range), x, widths, weights)
      assert_close(expected:slice(range), actual, 0)
    end
  end)

  for _, rank in ipairs({ 12, 5, 3 }) do
    it(("gives the leave-one-group-out residuals of refitting, at rank %d"):format(rank), function()
      local factor, y, noise = make_normal(12, rank, 3), make_normal(1, 12, 4), 0.4
      local kernel = factor:dot(factor:transpose())
      local values, vectors = kernel:eigen()
      local leading = { 13 - rank, 12 }
      local actual = core.compute_held_out_residuals(
        vectors:slice(leading):transpose(),
        values:slice(leading),
        y,
        af.array({ noise }),
        { 3, 4, 5 },
        y:dot(vectors:slice(leading):transpose())
      )
      local test_rows = { 4, 5, 6, 7 }
      local training_rows = { 1, 2, 3, 8, 9, 10, 11, 12 }
      local weights = invert_matrix(
        kernel:take(training_rows, training_rows) + make_identity(8) * noise
      ):dot(y[1]:take(training_rows))
      assert_close(
        y[1]:take(test_rows) - kernel:take(test_rows, training_rows):dot(weights),
        actual[1]:take(test_rows),
        1e-9
      )
    end)
  end

  it("recovers the noise of a draw from its own prior", function()
    local x = make_normal(400, 2, 5)
    local kernel = core.compute_rbf_kernel(x, x, 0.5)
    local values, vectors = kernel:eigen()
    values = values:maximum(0)
    local y = ((values + 0.1):sqrt() * make_normal(1, 400, 6)):dot(vectors) * 50
    local noise = core.estimate_noise(values, y:dot(vectors:transpose()), (y ^ 2):sum(2), 400)
    assert.is_true(noise[1] > 0.05 and noise[1] < 0.2, noise[1])
  end)

  it("gives each kernel's evidence, as its eigendecomposition does", function()
    local x, y = make_normal(70, 3, 7), make_normal(2, 70, 8)
    local kernels = { core.compute_rbf_kernel(x, x, 0.5), core.compute_rbf_kernel(x, x, 0.01) }
    local actual = core.compute_evidence(af.array.stack(kernels), y)
    local noise_levels = af.array.range(-7, 4.5, 0.25):exp():reshape(47, 1)
    for index, kernel in ipairs(kernels) do
      local values, vectors = kernel:eigen()
      local variances = values + noise_levels
      for target = 1, #y do
        local quadratic_forms = (vectors:dot(y[target]) ^ 2 / variances):sum(2)
        local log_likelihoods = -(70 * quadratic_forms:log() + variances:log():sum(2)) / 2
        assert_close(math.log(log_likelihoods:exp():sum()), actual[index][target], 1e-8)
      end
    end
  end)

  for _, row_count in ipairs({ 600, 20 }) do
    it(("finds the dominant principal directions of %d rows of 30"):format(row_count), function()
      local x = make_normal(row_count, 2, 1):dot(make_normal(2, 35, 2))
        + make_normal(row_count, 35, 3)
      local quantiles = core.compute_quantiles(x)
      local actual = core.find_principal_directions(x, quantiles, { 5, 30 }, af.array({ 99, 3 }))
      local scores = core.gaussianise(x, quantiles):slice(nil, { 6, 35 }):copy("float64")
      local variances, directions = ((scores - scores:mean(1)):gram() / row_count):eigen()
      assert.same({ 0, 2 }, { #actual[1].directions, #actual[2].directions })
      assert_close(variances:sum(), actual[2].total_variance, 1e-9)
      assert_close(variances:slice({ 29, 30 }), actual[2].variances:flatten(), 1e-9)
      assert_close(
        { 1, 1 },
        (actual[2].directions * directions:slice({ 29, 30 })):sum(2):abs(),
        1e-9
      )
    end)
  end

  it("interpolates each column's quantiles between its sorted finite values", function()
    for _, row_count in ipairs({ 2, 3, 17, 64, 135 }) do
      local x = make_normal(row_count, 19, row_count)
      local padded = af.array.stack({ x:take({ 1 }) * NAN, x, x:take({ 1 }) / 0 })
      local quantiles = core.compute_quantiles(padded)
      for column = 1, x:cols() do
        local sorted = x:column(column):sort()
        -- The normal distribution function at -0.375, 0 and 2.25.
        for index, probability in pairs({ [6] = 0.35383023, [7] = 0.5, [13] = 0.98777553 }) do
          local whole, fraction = math.modf(1 + probability * (row_count - 1))
          local row = math.floor(whole)
          local expected = sorted[row] * (1 - fraction) + sorted[row + 1] * fraction
          assert_close(expected, quantiles[column][index], 1e-5)
        end
      end
    end
  end)
end)

describe("af.learn.gp", function()
  local function make_problem(row_count, seed)
    local x = make_normal(row_count, 4, seed)
    local noiseless = af.array
      .stack({ x:column(1):sin() + x:column(2) * x:column(3) * 0.5, x:column(4):exp() })
      :transpose()
    return x, noiseless + make_normal(row_count, 2, seed + 100) * 0.2
  end
  local x, y = make_problem(400, 1)
  local new_x, new_y = make_problem(2000, 2)
  local function compute_r2(model)
    return af.score(model:apply(new_x), new_y, { resamples = 0 }).mean.r2
  end
  local exact_model = af.learn.gp():fit(x, y)

  it("learns non-linearities and interactions without tuning, on any scale", function()
    assert.is_true(compute_r2(exact_model) > 0.8)
    assert_close(
      exact_model:apply(new_x) * 100 + 5,
      af.learn.gp():fit(x * 1000, y * 100 + 5):apply(new_x * 1000),
      0.05
    )
  end)

  it("gives intervals that cover 90% of new targets", function()
    local actual = inference.assess(exact_model:state(), new_x)
    assert_close({ 0.9, 0.9 }, (new_y:greater(actual.low) * new_y:less(actual.high)):mean(1), 0.035)
    assert.is_true(actual.unusual:mean() < 0.04)
  end)

  describe("on versions of a piece that share its rating", function()
    --- The mean coverage of new pieces, over many small simulated datasets.
    local function compute_coverage(piece_count, get_groups)
      local track_pieces = (af.array.range(0, 8 * piece_count - 1) / 8):floor() + 1
      local coverages = af.array.zeros(60)
      for trial = 1, #coverages do
        local features, targets = make_problem(piece_count, 1000 + trial)
        local cache = KernelCache.new(
          features:take(track_pieces) + make_normal(#track_pieces, 4, trial) * 0.1,
          {
            feature_groups = { { name = "all", aspect = "all", width = 4 } },
            track_groups = get_groups(track_pieces):totable(),
            piece_ids = track_pieces:totable(),
            group_variance = 0.25,
            rank = 100,
            seed = trial,
          }
        )
        local actual =
          inference.assess(training.fit(cache, targets:take(track_pieces, { 1 })), new_x)
        local truth = new_y:take(nil, { 1 })
        coverages[trial] = (truth:greater(actual.low) * truth:less(actual.high) + actual.low * 0):mean()
      end
      return coverages:mean()
    end
    local function group_by_piece(piece_ids)
      return piece_ids
    end

    it("bases its interval on the number of pieces, not of tracks", function()
      assert_close(0.9, compute_coverage(6, group_by_piece), 0.04)
    end)

    it("holds out whole pieces even when there are only two artists", function()
      local actual = compute_coverage(12, function(track_pieces)
        return track_pieces % 2
      end)
      assert_close(0.9, actual, 0.04)
    end)

    it("gives no interval from two pieces", function()
      local actual = compute_coverage(2, group_by_piece)
      assert.is_true(actual ~= actual)
    end)
  end)

  it("loses little at a low rank, and still learns from every track", function()
    local low = compute_r2(af.learn.gp({ rank = 100 }):fit(x, y))
    local first = list.range(100)
    assert.is_true(low > compute_r2(exact_model) - 0.04)
    assert.is_true(low > compute_r2(af.learn.gp():fit(x:take(first), y:take(first))))
  end)

  for _, rank in ipairs({ 12, 300 }) do
    it(
      ("fits blocks of tracks as ridge regression on Nyström features, at rank %d"):format(rank),
      function()
        local features, track_count = make_normal(1100, 8, 3), 1100
        local track_groups = list.map(list.range(track_count), function(track)
          return track <= 20 and 0 or track % 400 + 1
        end)
        local cache = KernelCache.new(features, {
          feature_groups = { { name = "all", aspect = "all", width = 8 } },
          track_groups = track_groups,
          group_variance = 0.25,
          rank = rank,
          seed = 1,
        })
        local target = features:take(nil, { 1 }):sin() + make_normal(track_count, 1, 4) * 0.3
        local decomposition = cache:decompose(0, list.range(track_count))
        assert.same(2, #decomposition.blocks)
        local weights, residuals = posterior.fit_jointly(decomposition, target)

        -- The weights minimise |y - K w|² + noise w' K_mm w, for some noise variance.
        local kernel = cache:compute_kernel(0, decomposition.rows)
        local prior = cache:compute_kernel(0, cache.inducing_indices)
        local observed = target:take(decomposition.rows):flatten()
        local gradient, penalty =
          (observed - kernel:dot(weights[1])):dot(kernel), prior:dot(weights[1])
        local noise = gradient:dot(penalty) / penalty:dot(penalty)
        assert_close(gradient, penalty * noise, 1e-6)
        for _, group in ipairs({ 0, track_groups[decomposition.rows[track_count]] }) do
          local row_groups = af.array(list.take(track_groups, decomposition.rows))
          local is_training = (row_groups - group):abs():greater(0)
          local training_rows, test_rows = is_training:find(), (1 - is_training):find()
          local design = kernel:take(training_rows)
          local refitted = invert_matrix(design:gram() + prior * noise):dot(
            observed:take(training_rows):dot(design)
          )
          local expected = observed:take(test_rows) - kernel:take(test_rows):dot(refitted)
          assert_close(expected, residuals[1]:take(test_rows), 1e-5)
        end

        cache.is_refitted = true
        local _, refit_residuals =
          posterior.fit_jointly(cache:decompose(0, list.range(track_count)), target)
        assert_close(residuals, refit_residuals, 1e-8)
      end
    )
  end

  it("accepts missing and constant targets and features", function()
    local incomplete_targets, incomplete_features =
      af.array.concat({ y, af.array.ones(400, 1) * 3 }),
      af.array.concat({ x, af.array.ones(400, 1) })
    for row = 1, 400, 5 do
      incomplete_targets[row][1], incomplete_features[row + 1][2] = NAN, NAN
    end
    local predicted = af.learn
      .gp()
      :fit(incomplete_features, incomplete_targets)
      :apply(af.array.concat({ new_x, af.array.ones(2000, 1) }))
    assert.is_true(af.score(predicted:take(nil, { 1, 2 }), new_y, { resamples = 0 }).mean.r2 > 0.7)
    assert_close(af.array.ones(2000) * 3, predicted:column(3), 1e-9)
  end)

  it("selects the one relevant feature group, and names it in explanations", function()
    local features = make_normal(60, 40, 7)
    local chains = {}
    for group = 1, 10 do
      chains["part" .. group] = af.step({
        input = "vector",
        apply = function(row)
          return row:slice({ 4 * group - 3, 4 * group })
        end,
      })
    end
    local model = af.recipe({ af.branch(chains), af.learn.gp() }):fit(features, features:column(9))
    local test_features = make_normal(200, 40, 8)
    assert.is_true(
      af.score(model:apply(test_features), test_features:column(9), { resamples = 0 }).mean.r2 > 0.8
    )
    local raised_features = af.array.zeros(1, 40)
    raised_features[1][9] = 1.5
    local source = inputs.make_source(raised_features, "vector")
    local reason = assessment.assess(model:connect(source), { 1 }, true).reasons[1][1][1]
    assert.same({ "part3", true }, { reason.aspect, reason.effect > 1 })
  end)
end)
