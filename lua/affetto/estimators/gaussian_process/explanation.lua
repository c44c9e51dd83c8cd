--- Additive feature attribution. The similarity is a sum over feature categories, so a prediction
--- splits into one contribution per category. model/cue_selection.lua then describes each by a
--- measured property. Only the feature groups of format 1 models have cues of their own.
local array = require("affetto.data.array")
local embedding = require("affetto.estimators.gaussian_process.embedding")
local kernel = require("affetto.estimators.gaussian_process.kernel")
local list = require("affetto.util.list")

local explanation = {}

--- As a normal score.
local MIN_CUE_SCORE = 0.5
local MIN_CUE_CORRELATION = 0.25

--- One category's contributions on the training tracks.
---@class affetto.CategoryStatistics
---@field mean_contribution affetto.Array by target
---@field cue_correlations affetto.Array? targets x cues, if the category has cues

--- A category's cues, and each track's score on each: the mean normal score of the cue's columns.
---@param feature_groups affetto.Family[]
---@param category string
---@param scores affetto.Array? tracks x features; needed only if there are cues
---@return affetto.Cue[] cues, affetto.Array? cue_scores tracks x cues; nil if there are no cues
local function compute_cue_scores(feature_groups, category, scores)
  local cues, cue_scores, column_offset = {}, {}, 0
  for _, group in ipairs(feature_groups) do
    if group.aspect == category and group.cues then
      for _, cue in ipairs(group.cues) do
        table.insert(cues, cue)
        table.insert(
          cue_scores,
          assert(scores):take(nil, array(cue.columns) + column_offset):mean(2)
        )
      end
    end
    column_offset = column_offset + group.width
  end
  if #cues == 0 then
    return cues
  end
  return cues, array.stack(cue_scores):transpose()
end

--- Each category's contribution to the standardised predictions: tracks x targets. With similarity
--- s = sum of the terms s_c, category c gets s_c s² of the kernel's s³.
---@param process affetto.GaussianProcess
---@param get_similarity_terms fun(kernel_index: integer): affetto.Array[], affetto.Array each category's term, and their sum
---@return affetto.Array[]
local function compute_contributions(process, get_similarity_terms)
  -- The transform of a negatively skewed target reverses its direction.
  local direction = 1 - 2 * process.target_transform.skew_sign:less(0)
  local contributions = {}
  for kernel_index, weighting in ipairs(process.kernels) do
    local terms, similarity = get_similarity_terms(kernel_index)
    local squared_similarity = similarity * similarity
    for index, term in ipairs(terms) do
      local contribution = kernel.apply_weights(term * squared_similarity, process.dual_weights)
      contributions[index] = contribution * weighting.target_mask * direction
        + (contributions[index] or 0)
    end
  end
  return contributions
end

---@param values affetto.Array
---@return affetto.Array
local function standardise_columns(values)
  return (values - values:mean(1)) / values:std(1):maximum(1e-12)
end

--- Measures the contributions on the model-selection subset.
---@param cache affetto.KernelCache
---@param process affetto.GaussianProcess
---@param emphases integer[] that of each of the process's kernels
---@return affetto.CategoryStatistics[]
function explanation.fit(cache, process, emphases)
  local contributions = compute_contributions(process, function(kernel_index)
    return cache:compute_selection_similarity(emphases[kernel_index])
  end)
  local feature_groups = cache.embedding.feature_groups
  return list.map(contributions, function(contribution, index)
    local statistics = { mean_contribution = contribution:mean(1) }
    local _, cue_scores =
      compute_cue_scores(feature_groups, cache.categories[index], cache.selection_scores)
    if cue_scores then
      local products =
        standardise_columns(contribution):transpose():dot(standardise_columns(cue_scores))
      statistics.cue_correlations = products / #contribution
    end
    return statistics
  end)
end

--- The label of the cue that best accounts for an effect, if any does.
---@param cues affetto.Cue[]
---@param cue_scores affetto.Array one track's
---@param correlations affetto.Array of each cue with the contribution to one target
---@param effect number
---@return string?
local function select_cue_label(cues, cue_scores, correlations, effect)
  local is_eligible = cue_scores:abs():greater(MIN_CUE_SCORE)
    * correlations:abs():greater(MIN_CUE_CORRELATION)
  local agreement = cue_scores * correlations * is_eligible * effect
  local best = agreement:argmax()
  if agreement[best] > 0 then
    return cue_scores[best] > 0 and cues[best].high or cues[best].low
  end
end

--- Returns every category's effect for each track and target, the largest first.
---@param process affetto.GaussianProcess
---@param embeddings affetto.Array
---@param scores affetto.Array the normal scores of the tracks' features
---@return affetto.Reason[][][]
function explanation.explain_predictions(process, embeddings, scores)
  local fitted, inducing_points = process.embedding, process.inducing_points
  local categories = embedding.list_categories(fitted)
  local contributions = compute_contributions(process, function(kernel_index)
    local weights = process.kernels[kernel_index].group_weights
    local terms =
      embedding.compute_category_similarities(fitted, embeddings, inducing_points, weights)
    local similarity = array.zeros(#embeddings, #inducing_points)
    for _, term in ipairs(terms) do
      similarity = similarity + term
    end
    return terms, similarity
  end)
  local cues, cue_scores = {}, {}
  for index, category in ipairs(categories) do
    cues[index], cue_scores[index] = compute_cue_scores(fitted.feature_groups, category, scores)
  end

  local function list_reasons(track_index, target_index)
    local reasons = {}
    for index, statistics in ipairs(process.category_statistics) do
      local contribution = contributions[index][track_index][target_index]
      local effect = contribution - statistics.mean_contribution[target_index]
      local reason = { aspect = categories[index], effect = effect }
      if cue_scores[index] then
        local correlations = statistics.cue_correlations[target_index]
        reason.cue =
          select_cue_label(cues[index], cue_scores[index][track_index], correlations, effect)
      end
      table.insert(reasons, reason)
    end
    table.sort(reasons, function(a, b)
      return math.abs(a.effect) > math.abs(b.effect)
    end)
    return reasons
  end

  return list.map(list.range(#embeddings), function(track_index)
    return list.map(list.range(process.dual_weights:cols()), function(target_index)
      return list_reasons(track_index, target_index)
    end)
  end)
end

return explanation
