--- Tests whether each feature's contribution to a prediction is supported by held-out ratings.
local array = require("affetto.data.array")
local core = require("affetto.core")
local curves = require("affetto.data.curves")
local grouping = require("affetto.data.grouping")
local list = require("affetto.util.list")

--- With fewer groups than this, within-track effects are tested on blocks of this many seconds.
local MIN_GROUP_COUNT, BLOCK_SECONDS = 15, 20
local SIGN_FLIP_COUNT = 9999

--- The one-sided p-value that a feature's contribution has a positive partial correlation with the
--- ratings, given the rest of the prediction and the other contributions. Signs are flipped for whole units.
---@param contributions affetto.Array[] for each feature, rows x targets
---@param feature integer
---@param data {predicted: affetto.Array, rated: affetto.Array, units: any[], signs: affetto.Array}
---@param target integer
---@return number
local function test_contribution(contributions, feature, data, target)
  local contribution = contributions[feature]:column(target)
  local others = array
    .stack(list.map(contributions, function(other, index)
      return index == feature and data.predicted:column(target) - contribution
        or other:column(target)
    end))
    :transpose()
  local function compute_residual(values)
    local weights = core.fit_least_squares(others, values:reshape(#values, 1), { #others }, {})[1]
    return values - others:dot(weights:slice({ 1, -2 })) - weights[#weights]
  end
  local unique_part = compute_residual(contribution)
  if unique_part:std() <= 1e-6 * contribution:std() then
    return 1
  end
  local products = unique_part * compute_residual(data.rated:column(target))
  local evidence = grouping.sum_by_label(products:reshape(#products, 1), data.units):flatten()
  return (1 + data.signs:dot(evidence):greater(evidence:sum() * (1 - 1e-9)):sum())
    / (SIGN_FLIP_COUNT + 1)
end

--- For both scopes, the p-values by feature and target.
---@param probe affetto.Probe
---@param groups any[] by track
---@param rate number
---@param seed integer
---@return table<string, number[][]>
return function(probe, groups, rate, seed)
  local track_means = probe:decompose(probe.features)
  local row_means = track_means:take(curves.repeat_by_row(list.range(#track_means), probe.lengths))
  local few_groups = #list.deduplicate(groups) < MIN_GROUP_COUNT
  local scopes = {
    { name = "between", removed = row_means - track_means:mean(1), units = groups },
    {
      name = "within",
      removed = probe.features - row_means,
      units = list.map(probe.row_tracks, function(track, index)
        return few_groups and ("%d %d"):format(track, index / rate // BLOCK_SECONDS)
          or groups[track]
      end),
    },
  }
  local predicted, p = probe.simulate(probe.features), {}
  for scope_index, scope in ipairs(scopes) do
    local function select_component(values)
      return (select(scope_index, probe:decompose(values)))
    end
    local contributions = list.map(list.range(probe.features:cols()), function(feature)
      return select_component(
        predicted - probe.simulate(probe:perturb_feature(feature, -scope.removed:column(feature)))
      )
    end)
    local signs = array
      .random(SIGN_FLIP_COUNT, #list.deduplicate(scope.units), { seed = seed })
      :greater(0.5) * 2 - 1
    local data = {
      predicted = select_component(predicted),
      rated = select_component(probe.observed),
      units = scope.units,
      signs = signs,
    }
    p[scope.name] = list.map(contributions, function(_, feature)
      return list.map(list.range(probe.observed:cols()), function(target)
        return test_contribution(contributions, feature, data, target)
      end)
    end)
  end
  return p
end
