--- Fits a Gaussian process, with conformal prediction intervals from leave-one-group-out residuals.
local array = require("affetto.data.array")
local classes = require("affetto.targets.classes")
local conformal = require("affetto.estimators.gaussian_process.conformal")
local core = require("affetto.core")
local explanation = require("affetto.estimators.gaussian_process.explanation")
local list = require("affetto.util.list")
local posterior = require("affetto.estimators.gaussian_process.posterior")
local target_transform = require("affetto.estimators.gaussian_process.target_transform")

local training = {}

--- The log Bayes factor that up-weighting a category needs: a constant, plus a term for each track
--- of the selection subset. Lower thresholds reduced held-out accuracy.
local MIN_LOG_BAYES_FACTOR, MIN_LOG_BAYES_FACTOR_PER_TRACK = 3, 0.04
local MIN_SELECTION_TRACKS = 3

--- Groups targets by their rated rows and their emphasis.
---@param targets affetto.Array
---@param emphases integer[]? by target
---@return integer[][] target_sets
local function group_targets(targets, emphases)
  local is_missing = targets:isnan()
  local target_sets = list.group_by(list.range(targets:cols()), function(index)
    return core.compute_digest(is_missing:column(index)) .. (emphases and emphases[index] or "")
  end)
  return target_sets
end

--- Selects by marginal likelihood the feature category to up-weight for each target, or 0 for none.
---@param cache affetto.KernelCache
---@param targets affetto.Array tracks x targets
---@return integer[] emphases
local function select_emphases(cache, targets)
  local selection_targets, emphases = targets:take(cache.selection_indices), {}
  local has_choice = not cache.embedding.is_joint and #cache.categories > 1
  for _, target_indices in ipairs(group_targets(selection_targets)) do
    local members = posterior.find_rated_rows(selection_targets:column(target_indices[1]))
    local best_rows = array.ones(#target_indices)
    if has_choice and #members >= MIN_SELECTION_TRACKS then
      local evidence = core.compute_evidence(
        cache:compute_selection_kernels(members),
        selection_targets:take(members, target_indices):transpose()
      )
      evidence[1] = evidence[1] + (MIN_LOG_BAYES_FACTOR + MIN_LOG_BAYES_FACTOR_PER_TRACK * #members)
      best_rows = evidence:argmax(1)
    end
    for member, target_index in ipairs(target_indices) do
      emphases[target_index] = math.floor(best_rows[member]) - 1
    end
  end
  return emphases
end

---@param targets affetto.Array
---@param target_specs affetto.Rating[]?
local function check_targets_are_rated(targets, target_specs)
  local is_unrated = targets:isnan():min(1)
  if is_unrated:max() == 1 then
    local index = is_unrated:argmax()
    local name = target_specs and target_specs[index].name or "rating " .. index
    error("no training track is rated for " .. name, 0)
  end
end

--- Returns the fitted process, and the leave-one-group-out predictions of the training tracks.
---@param cache affetto.KernelCache
---@param targets affetto.Array tracks x targets; NaN where missing
---@param target_specs affetto.Rating[]? names the targets in messages
---@return affetto.GaussianProcess process, affetto.Array held_out_predictions
function training.fit(cache, targets, target_specs)
  check_targets_are_rated(targets, target_specs)
  local target_count = targets:cols()
  local fit_transform = classes.is_categorical(target_specs) and target_transform.fit_centring
    or target_transform.fit_transform
  local standardised, transform = fit_transform(targets:copy("float64"))
  local emphases = select_emphases(cache, standardised)
  local outlier_threshold = cache:get_outlier_threshold()

  local dual_weights = array.zeros(target_count, #cache.inducing_indices)
  local held_out = standardised:fill_nan(0):transpose()
  local residual_variance, half_width = array.zeros(target_count), array.zeros(target_count)
  for _, target_indices in ipairs(group_targets(standardised, emphases)) do
    local rated_tracks = posterior.find_rated_rows(standardised:column(target_indices[1]))
    local decomposition = cache:decompose(emphases[target_indices[1]], rated_tracks)
    local piece_ids = list.take(cache.piece_ids, decomposition.rows)
    local set_weights, set_residuals =
      posterior.fit_jointly(decomposition, standardised:take(nil, target_indices))
    for member, target_index in ipairs(target_indices) do
      local residuals, predictions = set_residuals[member], held_out[target_index]
      dual_weights[target_index] = set_weights[member]
      residual_variance[target_index] = (residuals ^ 2):mean()
      half_width[target_index] = conformal.compute_half_width(residuals, piece_ids)
      for row, track_index in ipairs(decomposition.rows) do
        predictions[track_index] = predictions[track_index] - residuals[row]
      end
    end
  end

  local distinct_emphases = list.deduplicate(emphases)
  local process = {
    embedding = cache.embedding,
    inducing_points = cache.inducing_points,
    dual_weights = dual_weights:transpose(),
    kernels = list.map(distinct_emphases, function(emphasis)
      local target_mask = array(list.map(emphases, function(target_emphasis)
        return target_emphasis == emphasis and 1 or 0
      end))
      return { group_weights = cache.group_weights[emphasis], target_mask = target_mask }
    end),
    target_transform = transform,
    residual_variance = residual_variance,
    interval_half_width = half_width,
    outlier_threshold = outlier_threshold,
  }
  if cache.linear_features then
    local inducing_features = cache.linear_features:take(cache.inducing_indices)
    process.linear_weights = dual_weights:dot(inducing_features):transpose()
  end
  process.category_statistics = explanation.fit(cache, process, distinct_emphases)
  return process, target_transform.invert(transform, held_out:transpose(), residual_variance)
end

return training
