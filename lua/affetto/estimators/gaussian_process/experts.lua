--- One Gaussian process, an expert, for each corpus and target. An expert has its own mean, scale
--- and noise variance. It is fitted twice: alone, and then with the first predictions of the other
--- corpora's experts as covariates (stacked generalisation). Related targets so inform each other,
--- even if no track has both.
local array = require("affetto.data.array")
local grouping = require("affetto.data.grouping")
local list = require("affetto.util.list")
local posterior = require("affetto.estimators.gaussian_process.posterior")

local experts = {}

--- The prior variance of the coefficients of all covariates together, relative to the kernel's.
local COVARIATE_VARIANCE = 0.4
local MIN_SCALE = 1e-9

--- A function that is linear in the kernel: cross_kernel . dual_weights + intercept.
---@class affetto.Predictor
---@field dual_weights affetto.Array by inducing point
---@field intercept number
---@field values affetto.Array at the training tracks; held out where it was fitted to them

---@class affetto.Expert: affetto.Predictor
---@field corpus_id integer
---@field target_index integer
---@field rows integer[] the tracks that it was fitted to
---@field scale number the standard deviation of their targets
---@field explained_fraction number the held-out R² on them

--- The weighted sum of predictors, plus a constant.
---@param predictors affetto.Predictor[]
---@param coefficients affetto.Array|number[]
---@param constant number?
---@return affetto.Predictor
function experts.combine(predictors, coefficients, constant)
  local sum = { dual_weights = 0, intercept = constant or 0, values = constant or 0 } ---@type any
  for index, predictor in ipairs(predictors) do
    sum.dual_weights = sum.dual_weights + predictor.dual_weights * coefficients[index]
    sum.intercept = sum.intercept + predictor.intercept * coefficients[index]
    sum.values = sum.values + predictor.values * coefficients[index]
  end
  return sum
end

--- The other corpora's experts, centred on a corpus's tracks and scaled to the covariates' prior.
---@param others affetto.Expert[]
---@param track_indices integer[]
---@return affetto.Predictor[]
local function make_covariates(others, track_indices)
  return list.map(others, function(expert)
    local gain = math.sqrt(COVARIATE_VARIANCE / #others) / expert.scale
    return experts.combine({ expert }, { gain }, -gain * expert.values:take(track_indices):mean())
  end)
end

---@class affetto.ExpertProblem
---@field cache affetto.KernelCache
---@field cross_kernel affetto.Array tracks x inducing points
---@field targets affetto.Array tracks x targets; NaN where missing

--- Fits the experts of one corpus.
---@param problem affetto.ExpertProblem
---@param corpus_id integer
---@param track_indices integer[]
---@param covariates affetto.Predictor[]
---@return affetto.Expert[]
local function fit_corpus(problem, corpus_id, track_indices, covariates)
  local covariate_values = covariates[1]
    and array.stack(list.pluck(covariates, "values")):take(nil, track_indices):transpose()
  local cache, inducing_columns = problem.cache:restrict(track_indices, covariate_values)
  local targets = problem.targets:take(track_indices)
  local means = targets:nanmean(1)
  local scales = ((targets - means) ^ 2):nanmean(1):sqrt():maximum(MIN_SCALE)
  local standardised = (targets - means) / scales
  local target_sets, decompositions = list.group_by(
    posterior.find_rated_rows(means),
    function(target_index)
      return cache:decompose(0, posterior.find_rated_rows(targets:column(target_index)))
    end
  )

  local fitted = {}
  for set_index, target_indices in ipairs(target_sets) do
    local decomposition = decompositions[set_index]
    local rows = list.take(track_indices, decomposition.rows)
    local weights, residuals =
      posterior.fit_jointly(decomposition, standardised:take(nil, target_indices))
    for member, target_index in ipairs(target_indices) do
      local scale = scales[target_index]
      local dual_weights = array.zeros(problem.cross_kernel:cols())
      grouping.set_rows(dual_weights, inducing_columns, weights[member] * scale)
      local values = problem.cross_kernel:dot(dual_weights)
      local coefficients = { 1 }
      if covariate_values then
        local slopes = weights[member]:dot(covariate_values:take(cache.inducing_indices)) * scale
        list.extend(coefficients, slopes:totable())
      end
      local kernel_term = { dual_weights = dual_weights, intercept = 0, values = values }
      local terms = list.concat({ kernel_term }, covariates)
      local expert = experts.combine(terms, coefficients, means[target_index]) --[[@as affetto.Expert]]
      local observed = problem.targets:column(target_index):take(rows)
      grouping.set_rows(expert.values, rows, observed - residuals[member] * scale)
      expert.corpus_id, expert.target_index = corpus_id, target_index
      expert.rows, expert.scale = rows, scale
      local variance = (standardised:column(target_index) ^ 2):nanmean() -- 0 if it is constant.
      expert.explained_fraction = variance - (residuals[member] ^ 2):mean()
      table.insert(fitted, expert)
    end
  end
  return fitted
end

---@param problem affetto.ExpertProblem
---@param tracks_by_corpus integer[][] the track indices of each corpus
---@return affetto.Expert[] stacked
---@return affetto.Expert[] independent each depends on the labels of its own corpus only
function experts.fit(problem, tracks_by_corpus)
  local independent = {}
  for corpus_id, track_indices in ipairs(tracks_by_corpus) do
    list.extend(independent, fit_corpus(problem, corpus_id, track_indices, {}))
  end
  local stacked = {}
  for corpus_id, track_indices in ipairs(tracks_by_corpus) do
    local others = list.filter(independent, function(expert)
      return expert.corpus_id ~= corpus_id
    end)
    local covariates = make_covariates(others, track_indices)
    list.extend(stacked, fit_corpus(problem, corpus_id, track_indices, covariates))
  end
  return stacked, independent
end

return experts
