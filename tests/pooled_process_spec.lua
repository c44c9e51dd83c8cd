-- The Gaussian process on several corpora. All data here is synthetic.
local KernelCache = require("affetto.estimators.gaussian_process.kernel_cache")
local af = require("affetto")
local core = require("affetto.core")
local files = require("affetto.io.files")
local inference = require("affetto.estimators.gaussian_process.inference")
local lfs = require("lfs")
local list = require("affetto.util.list")
local pooled_training = require("affetto.estimators.gaussian_process.pooled_training")
local safetensors = require("affetto.io.safetensors")
local saved_state = require("affetto.estimators.gaussian_process.saved_state")
local support = require("support")
local training = require("affetto.estimators.gaussian_process.training")

local assert_close, make_normal = support.assert_close, support.make_normal
local NAN = 0 / 0
local FEATURE_COUNT, TEST_COUNT = 8, 600
local FEATURE_GROUPS = {
  { name = "content", aspect = "content", width = 6 },
  { name = "style", aspect = "style", width = 2 },
}

local function compute_correlation(a, b)
  return ((a - a:mean()) * (b - b:mean())):mean() / (a:std() * b:std())
end

--- Features whose last two columns are shifted by `style`.
local function make_features(count, style, seed)
  return make_normal(count, FEATURE_COUNT, seed) + af.array({ 0, 0, 0, 0, 0, 0, style, style })
end

local function compute_signal(features)
  return (features:column(1) + features:column(2) + features:column(3):tanh()) * 0.6
end

local function make_cache(features, settings)
  return KernelCache.new(features, {
    feature_groups = settings.feature_groups or FEATURE_GROUPS,
    track_groups = list.range(#features),
    corpus_ids = settings.corpus_ids,
    group_variance = 0.25,
    rank = settings.rank or 2000,
    seed = 1,
  })
end

--- Each corpus is {features, targets = one vector or false for each name, is_sign}.
local function fit_pool(names, corpora, settings)
  local corpus_ids, ratings, is_sign = {}, {}, af.array.zeros(#corpora, #names)
  for corpus_id, corpus in ipairs(corpora) do
    for _ = 1, #corpus.features do
      table.insert(corpus_ids, corpus_id)
    end
    ratings[corpus_id] = af.array
      .stack(list.map(corpus.targets, function(values)
        return values or af.array.zeros(#corpus.features) + NAN
      end))
      :transpose()
    is_sign[corpus_id] = list.map(corpus.targets, function(values)
      return values and corpus.is_sign and 1 or 0
    end)
  end
  local features = af.array.stack(list.pluck(corpora, "features"))
  local cache = make_cache(features, list.merge(settings or {}, { corpus_ids = corpus_ids }))
  return pooled_training.fit(cache, {
    ratings = af.array.stack(ratings),
    corpus_ids = corpus_ids,
    is_sign = is_sign,
    scales = list.map(names, function(name)
      return { name = name }
    end),
  })
end

--- A corpus that rates the signal, with its own noise and bias.
local function make_corpus(count, style, noise, bias, seed)
  local features = make_features(count, style, seed)
  local ratings = compute_signal(features) + make_normal(count, nil, seed + 100) * noise + bias
  return { features = features, targets = { ratings } }
end

describe("kernel ridge regression", function()
  it("gives the residuals of refitting without each group", function()
    local features, y = make_normal(7, 9, 1), make_normal(2, 7, 2)
    local kernel = features:dot(features:transpose())
    local weights, residuals = core.solve_kernel_ridge(kernel, 0.5, y, { 3, 1, 3 })
    assert_close(y, weights:dot(kernel) + weights * 0.5, 1e-9)
    local held_out, others = { 5, 6, 7 }, { 1, 2, 3, 4 }
    local refitted =
      core.solve_kernel_ridge(kernel:take(others, others), 0.5, y:take(nil, others), { 4 })
    local expected = y:take(nil, held_out) - refitted:dot(kernel:take(others, held_out))
    assert_close(expected, residuals:take(nil, held_out), 1e-9)
  end)

  it("rejects a kernel that is not positive definite", function()
    support.assert_raises(function()
      core.solve_kernel_ridge(af.array({ { 0, 2 }, { 2, 0 } }), 0.1, af.array({ { 1, 2 } }), { 2 })
    end, "not positive definite")
  end)
end)

describe("bfloat16", function()
  it("rounds to eight significant bits, with ties to even", function()
    local values = af.array({ { 1 + 2 ^ -8, 1 + 3 * 2 ^ -8, -math.pi, 0, NAN } })
    local rounded = core.round_to_bfloat16(values)[1]
    assert.same({ 1, 1 + 2 ^ -6, -3.140625, 0 }, rounded:slice({ 1, 4 }):totable())
    assert.equal(1, rounded:isnan()[5])
  end)

  it("is used in a file only where it loses nothing", function()
    local format = { name = "test file", version = 1, disposable = true }
    local path = files.join_path(support.make_directory(), "values")
    local values = make_normal(301, 301, 1):copy("float32")
    for element_bytes, saved in pairs({ [4] = values, [2] = core.round_to_bfloat16(values) }) do
      safetensors.write(path, format, { values = saved })
      assert.equal(element_bytes, lfs.attributes(path, "size") // (301 * 301))
      assert_close(saved, safetensors.read(path, format).values, 0)
    end
  end)
end)

describe("the Gaussian process on several corpora", function()
  it("does not let a large noisy corpus outvote a small clean one", function()
    local noisy, clean = make_corpus(400, 0, 0, 0, 1), make_corpus(60, 0, 0.1, 0, 2)
    noisy.targets[1] = noisy.features:column(4) * 0.4 + make_normal(400, nil, 3)
    local test_features = make_features(TEST_COUNT, 0, 4)
    local predicted = inference.predict(fit_pool({ "y" }, { noisy, clean }), test_features)
    local merged = training.fit(
      make_cache(af.array.stack({ noisy.features, clean.features }), {}),
      af.array.concat({ noisy.targets[1], clean.targets[1] }):reshape(460, 1)
    )
    local signal = compute_signal(test_features)
    assert.is_true(compute_correlation(signal, predicted:column(1)) > 0.8)
    assert.is_true(
      compute_correlation(signal, inference.predict(merged, test_features):column(1)) < 0.65
    )
  end)

  it("has intervals that hold in a quiet corpus and in a noisy, biased one", function()
    local process = fit_pool(
      { "y" },
      { make_corpus(300, -2, 0.2, 0, 1), make_corpus(150, 2, 0.8, 0.5, 2) }
    )
    local mean_widths = {}
    for index, test in ipairs({
      make_corpus(TEST_COUNT, -2, 0.2, 0, 3),
      make_corpus(TEST_COUNT, 2, 0.8, 0.5, 4),
    }) do
      local assessment = inference.assess(process, test.features)
      local low, high = assessment.low:column(1), assessment.high:column(1)
      assert_close(0.9, (test.targets[1]:greater(low) * test.targets[1]:less(high)):mean(), 0.05)
      mean_widths[index] = (high - low):mean()
    end
    assert.is_true(mean_widths[2] > 2 * mean_widths[1])
  end)

  it("learns a target from a related one that no track shares with it", function()
    local large, small = make_corpus(300, 0, 0.2, 0, 1), make_corpus(12, 0, 0.2, 0, 2)
    local alone = training.fit(make_cache(small.features, {}), small.targets[1]:reshape(12, 1))
    large.targets, small.targets = { -large.targets[1], false }, { false, small.targets[1] }
    local test_features = make_features(TEST_COUNT, 0, 3)
    local signal = compute_signal(test_features)
    local pooled = inference.predict(fit_pool({ "a", "b" }, { large, small }), test_features)
    local pooled_error = (pooled:column(2) - signal):std()
    local error_alone = (inference.predict(alone, test_features):column(1) - signal):std()
    assert.is_true(pooled_error < 0.6 * error_alone)
  end)

  it("takes the neutral point from sign labels", function()
    local biased, signs = make_corpus(200, -2, 0.2, 1, 1), make_corpus(200, 2, 0.2, 0, 2)
    signs.targets[1], signs.is_sign = signs.targets[1]:greater(0) - 0.5, true
    local features = make_features(TEST_COUNT, 2, 3)
    local function predict_values()
      return inference.predict(fit_pool({ "y" }, { biased, signs }), features):column(1)
    end
    local predicted = predict_values()
    assert.is_true((predicted * compute_signal(features)):greater(0):mean() > 0.85)
    signs.is_sign = false
    assert.is_true(math.abs(predicted:mean()) < 0.75 * predict_values():mean())
  end)

  it("keeps only the slope of valence on arousal that the corpora share", function()
    local function compute_predicted_correlation(slopes)
      local corpora = list.map(slopes, function(slope, index)
        local features = make_features(150, 0, index)
        local arousal = features:column(1)
        return { features = features, targets = { arousal, features:column(2) + arousal * slope } }
      end)
      local process = fit_pool({ "arousal", "valence" }, corpora)
      process.mixture.targets = {} -- Leaves the consensus.
      local predicted = inference.predict(process, make_features(TEST_COUNT, 0, 9))
      return compute_correlation(predicted:column(1), predicted:column(2))
    end
    assert_close(0, compute_predicted_correlation({ 1.5, -0.2 }), 0.12)
    assert_close(math.sqrt(0.5), compute_predicted_correlation({ 1, 1 }), 0.12)
  end)

  it("keeps each corpus's independent experts free of the other corpora's labels", function()
    local function fit_independent_experts(other_noise)
      local corpora = { make_corpus(60, 0, 0.1, 0, 1), make_corpus(60, 0, other_noise, 0, 2) }
      return list.map(fit_pool({ "y" }, corpora).independent_dual_weights, function(weights)
        return weights / weights:std() -- The pool's ratings set only the scale.
      end)
    end
    local precise, noisy = fit_independent_experts(0.1), fit_independent_experts(2)
    assert_close(precise[1], noisy[1], 1e-4)
    assert.is_true((precise[2] - noisy[2]):abs():max() > 0.1)
  end)

  it("carries an emotion over to music that has only quadrant labels", function()
    local rated, quadrants = make_features(100, -2, 1), make_features(200, 2, 2)
    local sad_ratings = make_normal(100, nil, 3) -- Unrelated to the features.
    local function get_sign(column)
      return quadrants:column(column):greater(0) - 0.5
    end
    local process = fit_pool({ "arousal", "valence", "sad" }, {
      { features = rated, targets = { rated:column(1), rated:column(2), sad_ratings } },
      { features = quadrants, targets = { get_sign(1), get_sign(2), false }, is_sign = true },
    })
    local features = make_features(TEST_COUNT, 2, 4)
    local is_sad_quadrant = features:column(1):less(0) * features:column(2):less(0)
    local predicted = inference.predict(process, features):column(3)
    assert.is_true(compute_correlation(is_sad_quadrant, predicted) > 0.7)
  end)

  it("predicts NaN for an unrated target, and accepts tiny or constant corpora", function()
    local corpora =
      { make_corpus(80, 0, 0.1, 0, 1), make_corpus(1, 0, 0.1, 0, 2), make_corpus(5, 0, 0, 0, 3) }
    corpora[3].targets[1] = af.array.zeros(5)
    for _, corpus in ipairs(corpora) do
      corpus.targets[2] = false
    end
    local process, features = fit_pool({ "y", "unrated" }, corpora), make_features(100, 0, 4)
    local predicted = inference.predict(process, features)
    assert.is_true(compute_correlation(compute_signal(features), predicted:column(1)) > 0.9)
    assert.equal(1, predicted:column(2):isnan():min())
    assert.same({ 0, 1 }, inference.assess(process, features, true).low:isnan():mean(1):totable())
  end)

  it("works with few inducing points and linear features, and survives saving", function()
    local corpora = { make_corpus(120, -2, 0.1, 0, 1), make_corpus(120, 2, 0.1, 0.3, 2) }
    local process = fit_pool({ "y" }, corpora, {
      rank = 30,
      feature_groups = { list.merge(FEATURE_GROUPS[1], { linear = true }), FEATURE_GROUPS[2] },
    })
    assert.equal(60, #process.inducing_points)
    local features = make_features(100, 2, 3)
    local predicted = inference.predict(process, features)
    assert.is_true(compute_correlation(compute_signal(features), predicted:column(1)) > 0.95)
    local saved = saved_state.PROCESS.convert(process, "state", true)
    local loaded = saved_state.PROCESS.convert(saved, "state")
    assert_close(predicted:take({ 7 }), inference.predict(loaded, features:take({ 7 })), 1e-9)
  end)
end)
