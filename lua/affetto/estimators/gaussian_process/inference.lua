--- Predictions, intervals and out-of-distribution detection with a fitted Gaussian process.
local array = require("affetto.data.array")
local embedding = require("affetto.estimators.gaussian_process.embedding")
local explanation = require("affetto.estimators.gaussian_process.explanation")
local kernel = require("affetto.estimators.gaussian_process.kernel")
local mixture = require("affetto.estimators.gaussian_process.mixture")
local target_transform = require("affetto.estimators.gaussian_process.target_transform")

local inference = {}

--- Duplicates of a recording exceed this similarity, whatever their codec. Other music does not.
local MIN_DUPLICATE_SIMILARITY = 0.95
--- Normal scores are clipped at 3, so one above this is far outside the training range.
local MIN_EXTREME_SCORE = 2.99
--- An outlier has a larger fraction of extreme features than this. A solo voice can come close.
local MAX_EXTREME_FRACTION = 0.2

---@class affetto.GaussianProcess
---@field embedding affetto.Embedding
---@field inducing_points affetto.Array inducing points x non-linear features, embedded
---@field dual_weights affetto.Array inducing points x targets
---@field linear_weights affetto.Array? linear features x targets
---@field kernels {group_weights: affetto.Array, target_mask: affetto.Array}[] each kernel's weights of the feature groups, and 1 for each target that uses it
---@field target_transform affetto.TargetTransform
---@field residual_variance affetto.Array by target, of the standardised held-out residuals
---@field interval_half_width affetto.Array by target, standardised; NaN if there were too few tracks or pieces
---@field outlier_threshold number a track is out of distribution if its nearest similarity is lower
---@field max_extreme_fraction number? replaces MAX_EXTREME_FRACTION in format 1 models
---@field category_statistics affetto.CategoryStatistics[] by feature category
---@field held_out_scores affetto.Array? the leave-one-group-out predictions of a classifier's training tracks; not saved
---@field mixture affetto.Mixture? if it was trained on several corpora; the fields above then give their consensus

---@param process affetto.GaussianProcess
---@param embeddings affetto.Array
---@param features affetto.Array
---@return affetto.Array predicted tracks x targets
---@return affetto.Array half_width of the intervals: by target, or tracks x targets
---@return affetto.Array? default_similarity tracks x inducing points, if a kernel has the default weights
local function predict_standardised(process, embeddings, features)
  local linear_features = embedding.select_linear_features(process.embedding, features)
  local predicted = linear_features
      and kernel.apply_weights(linear_features, process.linear_weights)
    or array.zeros(#embeddings, process.dual_weights:cols())
  local default_weights = embedding.compute_default_weights(process.embedding)
  local cross_kernel, default_similarity
  for _, weighting in ipairs(process.kernels) do
    local similarity = embedding.compute_similarity(
      process.embedding,
      embeddings,
      process.inducing_points,
      weighting.group_weights
    )
    if weighting.group_weights == default_weights then
      default_similarity = similarity
    end
    cross_kernel = kernel.from_similarity(similarity)
    predicted = predicted
      + kernel.apply_weights(cross_kernel, process.dual_weights) * weighting.target_mask
  end
  if not process.mixture then
    return predicted, process.interval_half_width, default_similarity
  end
  -- A process with a mixture has one kernel.
  local outputs = mixture.compute_outputs(process.mixture, cross_kernel, linear_features)
  local combined, half_width =
    mixture.combine(process.mixture, outputs, predicted, process.interval_half_width)
  return combined, half_width, default_similarity
end

---@param process affetto.GaussianProcess
---@param features affetto.Array tracks x features
---@return affetto.Array tracks x targets
function inference.predict(process, features)
  local embeddings = embedding.transform(process.embedding, features)
  local standardised = predict_standardised(process, embeddings, features)
  return target_transform.invert(process.target_transform, standardised, process.residual_variance)
end

--- Each track's similarity to its nearest inducing point, from 0 to 1.
---@param process affetto.GaussianProcess
---@param embeddings affetto.Array
---@return affetto.Array
local function compute_nearest_similarity(process, embeddings)
  return embedding.compute_similarity(process.embedding, embeddings, process.inducing_points):max(2)
end

--- Returns 1 for each track that duplicates a training track, and otherwise 0.
---@param process affetto.GaussianProcess
---@param features affetto.Array
---@return affetto.Array
function inference.flag_duplicates(process, features)
  local embeddings = embedding.transform(process.embedding, features)
  return compute_nearest_similarity(process, embeddings):greater(MIN_DUPLICATE_SIMILARITY)
end

---@param process affetto.GaussianProcess
---@param features affetto.Array
---@param explain boolean?
---@return affetto.Assessment
function inference.assess(process, features, explain)
  local embeddings = embedding.transform(process.embedding, features)
  local scores = embedding.compute_scores(process.embedding, features)
  local standardised, half_width, default_similarity =
    predict_standardised(process, embeddings, features)
  local transform = process.target_transform
  local predicted = target_transform.invert(transform, standardised, process.residual_variance)
  -- The transform of a negatively skewed target is decreasing, so either bound may be the lower.
  local first_bound = target_transform.invert(transform, standardised - half_width, 0)
  local second_bound = target_transform.invert(transform, standardised + half_width, 0)
  local similarity = default_similarity and default_similarity:max(2)
    or compute_nearest_similarity(process, embeddings)
  local extreme_fraction = scores:abs():greater(MIN_EXTREME_SCORE):mean(2)
  local is_extreme = extreme_fraction:greater(process.max_extreme_fraction or MAX_EXTREME_FRACTION)
  local is_distant = similarity:less(process.outlier_threshold)
  local assessment = {
    low = first_bound:minimum(second_bound):minimum(predicted),
    high = first_bound:maximum(second_bound):maximum(predicted),
    unusual = is_distant:maximum(is_extreme),
    is_duplicate = similarity:greater(MIN_DUPLICATE_SIMILARITY),
  }
  if explain then
    assessment.reasons = explanation.explain_predictions(process, embeddings, scores)
  end
  return assessment
end

return inference
