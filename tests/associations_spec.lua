-- Correlations and coefficients with cluster-robust tests, against direct computations.
local af = require("affetto")
local associations = require("affetto.stats.associations")
local curves = require("affetto.data.curves")
local list = require("affetto.util.list")
local support = require("support")

local NAN = 0 / 0
local SIZES = { 20, 14, 9, 8, 8, 6, 5, 5, 4, 3, 2, 1 }
local GROUPS = curves.repeat_by_row(list.range(#SIZES), SIZES)
local TRACKS = list.range(#GROUPS)

--- Columns with an intraclass correlation of 0.5.
local function draw_grouped(column_count, seed)
  local values = support.make_normal(2 * #GROUPS, column_count, seed):copy("float64")
  return (values:take(GROUPS) + values:slice({ #GROUPS + 1, -1 })) / math.sqrt(2)
end

local function standardise(values)
  return (values - values:mean(1)) / values:std(1)
end

local function add_intercept(features)
  return af.array.concat({ features, af.array.ones(#features, 1) })
end

local function compute_results(features, targets, resample_count)
  local bootstrap = { resamples = resample_count or 999, seed = 1 }
  return associations.compute(features, targets, GROUPS, bootstrap)
end

local function list_other_tracks(group)
  return list.filter(TRACKS, function(track)
    return GROUPS[track] ~= group
  end)
end

--- Returns the p-value of a hypothesis on the first coefficient, by refitting under each row of
--- `group_signs`. Its first row must reproduce the sample.
local function make_refitting_test(design, target, groups, group_signs)
  local group_count, signs = group_signs:cols(), group_signs:take(nil, groups)
  local estimator = design:gram():lstsq(design:transpose())[1]
  local changes = af.array.zeros(group_count, #groups) -- Maps a target to the jackknife's changes.
  for group = 1, group_count do
    local kept = design * (af.array(groups) - group):abs():greater(0):reshape(#groups, 1)
    changes[group] = kept:gram():lstsq(kept:transpose())[1] - estimator
  end
  return function(hypothesis)
    local shifted, others = target - hypothesis * design:column(1), design:slice(nil, { 2, -1 })
    local samples = signs * (shifted - others:dot(others:lstsq(shifted)))
    local t = samples:dot(estimator):abs() / (samples:dot(changes:transpose()) ^ 2):sum(2):sqrt()
    local student_p = require("affetto.core").compute_f_tail(t[1] ^ 2, 1, group_count - 1)
    return math.max(t:greater(t[1] * (1 - 1e-9)):mean(), student_p)
  end
end

describe("the associations of features with a target", function()
  local features = draw_grouped(3, 1):dot(af.array({ { 1, 0.7, 0 }, { 0, 1, 0.5 }, { 0, 0, 1 } }))
  local target = draw_grouped(1, 2) + 0.5 * features:take(nil, { 1 })
  local design, scaled_target = add_intercept(standardise(features)), standardise(target):flatten()

  it("equal least squares, its jackknife and the auxiliary regressions", function()
    local coefficients, squared_changes = design:lstsq(scaled_target), 0
    for group = 1, #SIZES do
      local rows = list_other_tracks(group)
      squared_changes = squared_changes
        + (design:take(rows):lstsq(scaled_target:take(rows)) - coefficients) ^ 2
    end
    for index, actual in ipairs(compute_results(features, target)[1].features) do
      local column = design:column(index)
      local others = design:take(nil, { index % 3 + 1, (index + 1) % 3 + 1 })
      local unexplained = column - others:dot(others:lstsq(column))
      assert.near(coefficients[index], actual.beta.value, 1e-9)
      assert.near(math.sqrt(squared_changes[index]), actual.beta.se, 1e-8)
      assert.near(1 / (unexplained ^ 2):mean(), actual.vif, 1e-9)
      assert.near((column * scaled_target):mean(), actual.r.value, 1e-9)
    end
  end)

  it("have the p-value and the bounds of a wild bootstrap that refits every sample", function()
    local bits = af.array.range(0, 2 ^ #SIZES - 1):reshape(1 << #SIZES, 1)
      * (0.5 ^ af.array.range(0, #SIZES - 1))
    local compute_p = make_refitting_test(design, scaled_target, GROUPS, bits:floor() % 2 * 2 - 1)
    local beta = compute_results(features, target, 49999)[1].features[1].beta
    assert.near(compute_p(0), beta.p, 0.004)
    assert.near(0.05, compute_p(beta.low), 0.004)
    assert.near(0.05, compute_p(beta.high), 0.004)
  end)

  it("have those bounds with many groups, also if one has a high leverage", function()
    local groups = list.map(TRACKS, function(track)
      return (track - 1) // 3 + 1
    end)
    local signs = af.array.random(20000, groups[#groups]):greater(0.5) * 2 - 1
    signs[1] = af.array.ones(signs:cols())
    for _, outlier in ipairs({ 0, 100 }) do
      local changed = features:copy()
      changed[1][1] = outlier
      local compute_p =
        make_refitting_test(add_intercept(standardise(changed)), scaled_target, groups, signs)
      local bootstrap = { resamples = 19999, seed = 1 }
      local beta = associations.compute(changed, target, groups, bootstrap)[1].features[1].beta
      assert.near(0.05, compute_p(beta.low), 0.007)
      assert.near(0.05, compute_p(beta.high), 0.007)
    end
  end)

  it("adjust p by Benjamini and Hochberg's step-up rule", function()
    local estimates = list.pluck(compute_results(draw_grouped(8, 3), target)[1].features, "r")
    local p_values = af.array(list.pluck(estimates, "p"))
    for _, estimate in ipairs(estimates) do
      local expected = 1
      for _, p in pairs(p_values) do
        if p >= estimate.p then
          expected = math.min(expected, p * #estimates / (1 - p_values:greater(p)):sum())
        end
      end
      assert.near(expected, estimate.p_fdr, 1e-12)
    end
  end)

  it("hold their level on grouped noise, with intervals that agree with p", function()
    local discoveries, rejections = { r = 0, beta = 0 }, { r = 0, beta = 0 }
    local dataset_count, feature_count = 150, 5
    for seed = 1, dataset_count do
      local result =
        compute_results(draw_grouped(feature_count, 100 + seed), draw_grouped(1, 1000 + seed), 399)
      for statistic in pairs(discoveries) do
        local estimates = list.pluck(result[1].features, statistic)
        for _, estimate in ipairs(estimates) do
          assert.equal(estimate.p < 0.05, estimate.low > 0 or estimate.high < 0)
        end
        local p, p_fdr = list.pluck(estimates, "p"), list.pluck(estimates, "p_fdr")
        rejections[statistic] = rejections[statistic] + af.array(p):less(0.05):mean()
        discoveries[statistic] = discoveries[statistic] + af.array(p_fdr):less(0.05):max()
      end
    end
    for statistic in pairs(discoveries) do
      assert.is_true(rejections[statistic] / dataset_count < 0.07, statistic)
      assert.is_true(discoveries[statistic] / dataset_count < 0.08, statistic)
    end
  end)

  it("leave out constant and collinear features, and do not test one group's indicator", function()
    local extra = af.array.stack({
      af.array.ones(#GROUPS) * 3.3,
      features:column(1) - 2 * features:column(3),
      af.array(GROUPS):less(2),
    })
    local result = compute_results(af.array.concat({ features, extra:transpose() }), target)[1]
    assert.same({ { 4 }, { 5 } }, { result.design.constant, result.design.collinear })
    assert.equal(math.huge, result.features[5].vif)
    local indicator = result.features[6].beta
    assert.is_true(indicator.value == indicator.value and indicator.p ~= indicator.p)
    assert.is_true(result.features[1].beta.p < 1)
  end)

  it("drop a few incomplete tracks, and model many by an indicator", function()
    local incomplete = features:copy()
    incomplete[1][2] = NAN
    local result = compute_results(incomplete, target)[1]
    local expected =
      standardise(features:slice({ 2, -1 })):lstsq(standardise(target:slice({ 2, -1 })))
    assert.near(expected[1][1], result.features[1].beta.value, 1e-9)
    assert.same({ #GROUPS, #GROUPS - 1 }, list.pluck(list.take_first(result.features, 2), "tracks"))
    for track = 1, #GROUPS, 3 do
      incomplete[track][2] = NAN
    end
    result = compute_results(incomplete, target)[1]
    assert.same({ { 2 }, #GROUPS }, { result.design.imputed, #result.design.rows })
  end)

  it("are only correlations with more features than tracks", function()
    local result = compute_results(draw_grouped(100, 4), target, 99)[1]
    assert.equal("too_few_tracks", result.design.obstacle)
    local last = result.features[100]
    assert.is_true(last.r.p <= 1 and last.beta.value ~= last.beta.value)
  end)
end)
