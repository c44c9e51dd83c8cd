--- Fits a Gaussian process to several corpora, as a mixture of experts with intervals that are
--- calibrated in each corpus.
local array = require("affetto.data.array")
local conformal = require("affetto.estimators.gaussian_process.conformal")
local consensus = require("affetto.estimators.gaussian_process.consensus")
local experts = require("affetto.estimators.gaussian_process.experts")
local explanation = require("affetto.estimators.gaussian_process.explanation")
local gate = require("affetto.estimators.gaussian_process.gate")
local list = require("affetto.util.list")
local mixture = require("affetto.estimators.gaussian_process.mixture")
local quadrant_labels = require("affetto.estimators.gaussian_process.quadrant_labels")
local target_transform = require("affetto.estimators.gaussian_process.target_transform")

local pooled_training = {}

local NAN = 0 / 0
--- An expert with fewer tracks contributes to the consensus, but cannot deviate from it.
local MIN_GATED_TRACKS = 10
--- In standard deviations of an expert's deviation on its own corpus. The bound limits the harm
--- when the gate gives an expert music of a kind that no corpus has.
local DEVIATION_LIMIT = 1.5
--- Where valence is confounded with arousal, calm music is rated negative. Other corpora contradict
--- that, so an expert of ratings may lower valence by only this much.
local VALENCE_DECREASE_LIMIT = 0.7
local CALIBRATION_ITERATIONS = 20

---@class affetto.PooledProcess: affetto.GaussianProcess
---@field independent_dual_weights affetto.Array[] by corpus, those of its experts before stacking; not saved

--- Adds the deviations of a target's experts from its consensus to `outputs`.
---@param target_experts affetto.Expert[]
---@param predictor affetto.Predictor the consensus
---@param outputs affetto.Predictor[] the first are the gate's scores, by corpus
---@param target_name string
---@param is_sign_expert fun(expert: affetto.Expert): boolean
---@return affetto.TargetMixture target its half-widths are NaN
local function add_deviations(target_experts, predictor, outputs, target_name, is_sign_expert)
  local expert_count = #target_experts
  local target = {
    target_index = target_experts[1].target_index,
    gate_columns = list.pluck(target_experts, "corpus_id"),
    deviation_columns = {},
    biases = array.zeros(expert_count),
    min_deviations = array.zeros(expert_count),
    max_deviations = array.zeros(expert_count),
    half_widths = array.zeros(expert_count) + NAN,
  }
  for index, expert in ipairs(target_experts) do
    local differences = (expert.values - predictor.values):take(expert.rows)
    local is_rated_valence = target_name:lower() == "valence" and not is_sign_expert(expert)
    local decrease_limit = is_rated_valence and VALENCE_DECREASE_LIMIT or DEVIATION_LIMIT
    target.biases[index] = differences:mean()
    target.min_deviations[index] = -decrease_limit * differences:std()
    target.max_deviations[index] = DEVIATION_LIMIT * differences:std()
    table.insert(outputs, experts.combine({ expert, predictor }, { 1, -1 }, -differences:mean()))
    target.deviation_columns[index] = #outputs
  end
  return target
end

--- Sign labels say where the neutral point is, whereas raters centre a scale on the music that they
--- are given. Returns the shift at which the predictions agree, on average, with the experts of
--- sign labels.
---@param predicted affetto.Array by track
---@param sign_experts affetto.Expert[]
---@return number
local function compute_neutral_shift(predicted, sign_experts)
  if #sign_experts == 0 then
    return 0
  end
  local differences = array(list.map(sign_experts, function(expert)
    return (expert.values - predicted):take(expert.rows):mean()
  end))
  return differences:mean()
end

--- Finds by fixed-point iteration the half-width of each corpus at which their gated mean has the
--- nominal coverage in every corpus. If the gate cannot separate two corpora, the noisier decides.
---@param rows_by_corpus integer[][] empty for a corpus that does not calibrate the intervals
---@param residuals affetto.Array by track
---@param probabilities affetto.Array tracks x corpora
---@param piece_ids integer[] by track
---@return affetto.Array half_widths
local function calibrate_half_widths(rows_by_corpus, residuals, probabilities, piece_ids)
  local function compute_quantiles(errors)
    return array(list.map(rows_by_corpus, function(rows)
      if #rows == 0 then
        return NAN
      end
      return conformal.compute_half_width(errors:take(rows), list.take(piece_ids, rows))
    end))
  end
  local half_widths = compute_quantiles(residuals)
  for _ = 1, CALIBRATION_ITERATIONS do
    local widths = mixture.average_half_widths(half_widths, probabilities):fill_nan(1)
    half_widths = half_widths * compute_quantiles(residuals / widths:maximum(1e-12))
  end
  return half_widths
end

--- The experts whose residuals measure a target's error. Sign labels and imputed labels have no
--- magnitude, so they count only if there is nothing else.
---@param target_experts affetto.Expert[]
---@param has_weak_labels fun(expert: affetto.Expert): boolean
---@return affetto.Expert[]
local function select_calibration_experts(target_experts, has_weak_labels)
  local rated = list.filter(target_experts, function(expert)
    return not has_weak_labels(expert)
  end)
  return rated[1] and rated or target_experts
end

--- The dual weights, linear weights and intercepts of predictors, each with one column for each.
---@param cache affetto.KernelCache
---@param predictors affetto.Predictor[]
---@return affetto.Array dual_weights, affetto.Array? linear_weights, affetto.Array intercepts
local function stack_predictors(cache, predictors)
  local dual_weights = array.stack(list.pluck(predictors, "dual_weights"))
  local linear_weights = cache.linear_features
    and dual_weights:dot(cache.linear_features:take(cache.inducing_indices)):transpose()
  return dual_weights:transpose(), linear_weights, array(list.pluck(predictors, "intercept"))
end

--- Fits the experts and the gate, of the corpora that have training tracks.
---@param cache affetto.KernelCache
---@param examples affetto.Examples
---@param standardised affetto.Array tracks x targets
---@return affetto.Expert[] experts, affetto.Gate gate
---@return integer[] pool_ids the pool's id of each of those corpora
---@return affetto.Expert[] independent_experts
local function fit_components(cache, examples, standardised)
  local all_tracks = list.range(#standardised)
  local tracks_by_corpus, pool_ids = list.group_by(all_tracks, function(track_index)
    return examples.corpus_ids[track_index]
  end)
  local cross_kernel = cache:compute_kernel(0, all_tracks)
  local fitted_gate = cache:memoize("gate", function()
    return gate.fit(cache, cross_kernel, list.take(list.invert(pool_ids), examples.corpus_ids))
  end)
  local problem = { cache = cache, cross_kernel = cross_kernel, targets = standardised }
  local stacked, independent = experts.fit(problem, tracks_by_corpus)
  return stacked, fitted_gate, pool_ids, independent
end

---@param all_experts affetto.Expert[]
---@return affetto.Array[] dual_weights by corpus, inducing points x its targets
local function stack_by_corpus(all_experts)
  local experts_by_corpus = list.group_by(all_experts, function(expert)
    return expert.corpus_id
  end)
  return list.map(experts_by_corpus, function(corpus_experts)
    return array.stack(list.pluck(corpus_experts, "dual_weights")):transpose()
  end)
end

--- A target that no training track has is predicted as NaN.
---@param cache affetto.KernelCache
---@param examples affetto.Examples with `corpus_ids` and `is_sign`
---@return affetto.PooledProcess
function pooled_training.fit(cache, examples)
  local ratings, is_imputed = quadrant_labels.impute_emotions(examples)
  local standardised, transform = target_transform.fit_transform(ratings)
  local track_count, target_count = #standardised, standardised:cols()
  local all_experts, fitted_gate, pool_ids, independent_experts =
    fit_components(cache, examples, standardised)
  local function is_sign_expert(expert)
    return examples.is_sign[pool_ids[expert.corpus_id]][expert.target_index] == 1
  end
  local function has_weak_labels(expert)
    return is_sign_expert(expert)
      or is_imputed[pool_ids[expert.corpus_id]][expert.target_index] == 1
  end
  local experts_by_target = list.map(list.range(target_count), function(target_index)
    return list.filter(all_experts, function(expert)
      return expert.target_index == target_index
    end)
  end)
  local target_names = list.pluck(examples.scales, "name")
  local predictors = consensus.fit(experts_by_target, target_names)

  local outputs = list.concat(fitted_gate.scores)
  local fitted = { inverse_temperature = fitted_gate.inverse_temperature, targets = {} }
  local residual_variance, half_width = array.zeros(target_count), array.zeros(target_count) + NAN

  local function fit_target(target_index, target_experts)
    local residuals = standardised:column(target_index) - predictors[target_index].values
    local calibration_experts = select_calibration_experts(target_experts, has_weak_labels)
    local gated_experts = list.filter(target_experts, function(expert)
      return #expert.rows >= MIN_GATED_TRACKS
    end)
    if #gated_experts > 1 then
      local predictor, name = predictors[target_index], target_names[target_index]
      local target = add_deviations(gated_experts, predictor, outputs, name, is_sign_expert)
      local values = array.stack(list.pluck(outputs, "values")):transpose()
      local correction, probabilities =
        mixture.compute_correction(target, values, fitted.inverse_temperature)
      local predicted = predictor.values + correction
      local shift = compute_neutral_shift(predicted, list.filter(gated_experts, is_sign_expert))
      target.biases = target.biases + shift
      residuals = residuals - correction - shift
      local rows_by_corpus = list.map(gated_experts, function(expert)
        return list.contains(calibration_experts, expert) and expert.rows or {}
      end)
      target.half_widths =
        calibrate_half_widths(rows_by_corpus, residuals, probabilities, cache.piece_ids)
      table.insert(fitted.targets, target)
    end
    local rows = list.concat(table.unpack(list.pluck(calibration_experts, "rows")))
    residuals = residuals:take(rows)
    residual_variance[target_index] = (residuals ^ 2):mean()
    half_width[target_index] =
      conformal.compute_half_width(residuals, list.take(cache.piece_ids, rows))
  end
  for target_index, target_experts in ipairs(experts_by_target) do
    if #target_experts > 0 then
      fit_target(target_index, target_experts)
    else
      local dual_weights, values = array.zeros(#cache.inducing_indices), array.zeros(track_count)
      predictors[target_index] = { dual_weights = dual_weights, intercept = 0, values = values }
    end
  end

  local process = {
    embedding = cache.embedding,
    inducing_points = cache.inducing_points,
    kernels = { { group_weights = cache.group_weights[0], target_mask = array.ones(target_count) } },
    target_transform = transform,
    residual_variance = residual_variance,
    interval_half_width = half_width,
    outlier_threshold = cache:get_outlier_threshold(),
    mixture = fitted,
    independent_dual_weights = stack_by_corpus(independent_experts),
  }
  process.dual_weights, process.linear_weights, fitted.target_intercepts =
    stack_predictors(cache, predictors)
  fitted.dual_weights, fitted.linear_weights, fitted.output_intercepts =
    stack_predictors(cache, outputs)
  process.category_statistics = explanation.fit(cache, process, { 0 })
  return process
end

return pooled_training
