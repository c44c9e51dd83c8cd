--- af.learn.gp: the step that predicts static targets by Gaussian-process regression.
local classes = require("affetto.targets.classes")
local inference = require("affetto.estimators.gaussian_process.inference")
local options = require("affetto.util.options")
local saved_state = require("affetto.estimators.gaussian_process.saved_state")
local static_adapter = require("affetto.estimators.static_adapter")

--- See embedding.fit.
local GROUP_VARIANCE = 0.25
local MAX_UNCOLLECTED_TRACKS = 2000

---@param examples affetto.Examples
---@param settings table
---@return affetto.GaussianProcess
local function train_process(examples, settings)
  -- Required here, so that a prediction does not wait for the training code to load.
  local KernelCache = require("affetto.estimators.gaussian_process.kernel_cache")
  local is_classifier = classes.is_categorical(examples.scales)
  local corpus_ids = not is_classifier and examples.corpus_ids or nil
  local is_refit = true
  local cache = examples:once(function()
    is_refit = false
    return KernelCache.new(examples:matrix(), {
      feature_groups = examples:families(),
      track_groups = examples.groups,
      piece_ids = examples.pieces,
      rater_counts = examples.listeners,
      corpus_ids = corpus_ids,
      is_joint = is_classifier,
      group_variance = GROUP_VARIANCE,
      rank = settings.rank,
      seed = examples.seed,
    })
  end)
  cache.is_refitted = is_refit
  if corpus_ids then
    local pooled_training = require("affetto.estimators.gaussian_process.pooled_training")
    return pooled_training.fit(cache, examples)
  end
  local training = require("affetto.estimators.gaussian_process.training")
  local process, held_out_predictions = training.fit(cache, examples.ratings, examples.scales)
  process.held_out_scores = is_classifier and held_out_predictions or nil
  return process
end

--- The collector lets garbage grow as large as the live heap, which many tracks make large.
---@param examples affetto.Examples
---@param settings table
---@return affetto.GaussianProcess
local function fit_process(examples, settings)
  if examples.count <= MAX_UNCOLLECTED_TRACKS then
    return train_process(examples, settings)
  end
  collectgarbage()
  local process = train_process(examples, settings)
  collectgarbage()
  return process
end

---@class affetto.GaussianProcessSettings
---@field rank integer? the maximum number of inducing points, of each corpus in a pool; with more training tracks, the Nyström approximation is used; 2000

--- Gaussian-process regression, with a kernel built from one Cauchy kernel per feature group. Its
--- scale and noise are fitted by marginal likelihood, so it needs no tuning. It also gives conformal
--- prediction intervals, out-of-distribution flags and explanations. For a categorical target it is a
--- least-squares classifier, with one Cauchy kernel over all the groups.
---@type fun(settings: affetto.GaussianProcessSettings?): affetto.Step
return static_adapter.define_built_in({
  name = "gp",
  version = 2,
  max_tracks = 30000,
  options = { rank = options.integer(2000, 10, 20000) },
  state_fields = saved_state.PROCESS_FIELDS,
  migrations = {
    [1] = function(saved)
      saved_state.migrate_process_version_1(saved.state)
    end,
  },
  fit = fit_process,
  get_held_out_scores = function(process)
    return process.held_out_scores
  end,
  predict = inference.predict,
  assess = inference.assess,
  is_batch_invariant = true,
})
