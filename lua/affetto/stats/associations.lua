--- Correlations and standardised regression coefficients of many features, with tests that respect
--- the grouping of the observations. docs/explanation.md gives the methods.
local core = require("affetto.core")
local grouping = require("affetto.data.grouping")
local list = require("affetto.util.list")
local regression_design = require("affetto.stats.regression_design")

local associations = {}

local NAN = 0 / 0
--- More groups are merged into this many, which keeps the tests valid and bounds their cost.
local MAX_GROUP_COUNT = 1000
associations.MIN_GROUP_COUNT = 4

--- A statistic and its test. What is undefined is NaN.
---@class affetto.Estimate
---@field value number the statistic
---@field low number the lower bound of its 95% interval
---@field high number the upper bound
---@field se number its cluster jackknife (CR3) standard error
---@field p number the two-sided p-value of a true value of 0, which is below 0.05 exactly when the interval excludes 0
---@field p_fdr number `p` adjusted by the Benjamini-Hochberg method over the target's features

--- How one feature relates to one target.
---@class affetto.Association
---@field tracks integer the number of tracks that have both
---@field r affetto.Estimate Pearson's correlation
---@field beta affetto.Estimate the standardised coefficient in the regression on all the features
---@field vif number the variance inflation factor; infinite if the feature is collinear with earlier ones

--- The results for one target.
---@class affetto.TargetAssociations
---@field features affetto.Association[] by feature
---@field design affetto.RegressionDesign
---@field r2 number of the regression, in sample

--- Sets `p_fdr` of the estimates that have a p-value.
---@param estimates affetto.Estimate[]
local function adjust_false_discovery_rate(estimates)
  local ranked = list.filter(estimates, function(estimate)
    return estimate.p == estimate.p
  end)
  table.sort(ranked, function(a, b)
    return a.p < b.p
  end)
  local adjusted_p = 1.0
  for rank = #ranked, 1, -1 do
    adjusted_p = math.min(adjusted_p, ranked[rank].p * #ranked / rank)
    ranked[rank].p_fdr = adjusted_p
  end
end

---@param row affetto.Array? of a test's result; nil gives an undefined estimate
---@return affetto.Estimate
local function make_estimate(row)
  local value, low, high, se, p = table.unpack(row and row:totable() or { NAN, NAN, NAN, NAN, NAN })
  return { value = value, low = low, high = high, se = se, p = p, p_fdr = NAN }
end

--- Tests the coefficients of targets that share a design.
---@param design affetto.RegressionDesign
---@param targets affetto.Array targets x tracks
---@param groups affetto.Array by track
---@param results affetto.TargetAssociations[] by row of `targets`; modified in place
---@param bootstrap {resamples: integer, seed: integer}
local function add_coefficients(design, targets, groups, results, bootstrap)
  local standardised = regression_design.standardise(targets:take(nil, design.rows):transpose())
  standardised = standardised:transpose()
  local _, lengths = grouping.group_rows(groups:take(design.rows))
  local tests =
    core.test_coefficients(design.basis, standardised, lengths, bootstrap, design.contrasts)
  local explained = (standardised:dot(design.basis:transpose()) ^ 2):sum(2)
  for target, result in ipairs(results) do
    local total = standardised[target]:dot(standardised[target])
    result.r2 = explained[target] / total
    for index, feature in ipairs(total > 0 and design.columns or {}) do
      result.features[feature].beta = make_estimate(tests[(target - 1) * #design.columns + index])
    end
  end
end

--- Relates every feature to every target. NaN marks a missing value.
---@param features affetto.Array tracks x features
---@param targets affetto.Array tracks x targets
---@param groups any[] by track
---@param bootstrap {resamples: integer, seed: integer}
---@return affetto.TargetAssociations[] by target
function associations.compute(features, targets, groups, bootstrap)
  local group_codes = (core.encode_labels(groups) - 1) % MAX_GROUP_COUNT
  local order, lengths = grouping.group_rows(group_codes)
  group_codes = group_codes:take(order)
  features = features:take(order):copy("float64")
  targets = targets:take(order):copy("float64"):transpose()

  local feature_count, is_rated = features:cols(), 1 - targets:isnan()
  local correlations = core.test_correlations(features:transpose(), targets, lengths, bootstrap)
  local pair_counts = is_rated:dot(1 - features:isnan())
  local target_sets = list.group_by(list.range(#targets), function(target)
    return core.compute_digest(is_rated[target])
  end)
  local results = {}
  for _, target_indices in ipairs(target_sets) do
    local design = regression_design.build(features, is_rated[target_indices[1]]:find())
    for _, target in ipairs(target_indices) do
      results[target] = { design = design, r2 = NAN }
      results[target].features = list.map(list.range(feature_count), function(feature)
        return {
          tracks = math.tointeger(pair_counts[target][feature]),
          r = make_estimate(correlations[(target - 1) * feature_count + feature]),
          beta = make_estimate(nil),
          vif = design.vifs[feature] or NAN,
        }
      end)
    end
    if design.basis then
      local set_results = list.take(results, target_indices)
      add_coefficients(design, targets:take(target_indices), group_codes, set_results, bootstrap)
    end
  end
  for _, result in ipairs(results) do
    adjust_false_discovery_rate(list.pluck(result.features, "r"))
    adjust_false_discovery_rate(list.pluck(result.features, "beta"))
  end
  return results
end

return associations
