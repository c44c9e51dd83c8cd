--- Support vector regression and classification, by LIBSVM.
local array = require("affetto.data.array")
local classes = require("affetto.targets.classes")
local core = require("affetto.core")
local grouping = require("affetto.data.grouping")
local list = require("affetto.util.list")
local migrations = require("affetto.model.migrations")
local options = require("affetto.util.options")
local schema = require("affetto.model.schema")
local static_adapter = require("affetto.estimators.static_adapter")

local svm = {}

local NAN = 0 / 0
--- The kernel and LIBSVM's copy of it take 24 bytes for each pair of tracks.
local MAX_TRACKS = 12000
local GAMMA_OPTION = options.number(0.5, 1e-9, 1e6)

---@class affetto.SvrSettings
---@field c number? the regularisation parameter C, which weights the training errors; 0.6
---@field epsilon number? the half-width of the insensitive tube, in standard deviations of the target; 0.3
---@field gamma number? the RBF kernel is exp(-gamma * mean squared difference of the features); 0.5

--- Support vectors are float32 values, and are saved as such. In memory they are float64, the type
--- in which predictions evaluate the kernel.
---@type affetto.Schema
local SUPPORT_VECTORS = {
  convert = function(vectors, path, is_saving)
    return schema.MATRIX.convert(vectors, path):copy(is_saving and "float32" or "float64")
  end,
}

local STATE_FIELDS = {
  feature_mean = schema.VECTOR,
  feature_scale = schema.VECTOR,
  support_vectors = SUPPORT_VECTORS,
  dual_weights = schema.MATRIX,
  intercepts = schema.VECTOR,
}

--- The state's feature scaling, with the standardised features and their kernel matrix.
---@param examples affetto.Examples
---@param settings table
---@return table state, affetto.Array features, affetto.Array kernel
local function compute_training_kernel(examples, settings)
  local features = examples:matrix():copy("float32")
  local feature_mean, feature_scale = core.standardise(features)
  features = features:fill_nan(0):copy("float64")
  local kernel = core.compute_rbf_kernel(features, features, settings.gamma / features:cols())
  return { feature_mean = feature_mean, feature_scale = feature_scale }, features, kernel
end

--- Adds the tracks that have a non-zero dual weight to the state.
---@param state table
---@param features affetto.Array
---@param dual_weights affetto.Array tracks x targets
local function set_support_vectors(state, features, dual_weights)
  local support_indices = dual_weights:abs():sum(2):find()
  state.support_vectors = features:take(support_indices)
  state.dual_weights = dual_weights:take(support_indices)
end

---@param examples affetto.Examples
---@param settings table
---@return table state
local function fit_svr(examples, settings)
  local state, features, kernel = compute_training_kernel(examples, settings)
  local targets = examples.ratings:copy("float32")
  local target_mean, target_scale = core.standardise(targets)
  local dual_weights, intercepts = core.fit_svr(kernel, targets, settings)
  set_support_vectors(state, features, dual_weights)
  state.dual_weights = state.dual_weights * target_scale
  state.intercepts = intercepts * target_scale + target_mean
  return state
end

--- The machines of any calibration folds share the kernel, and are solved in the same batch: each is
--- a block of columns in which the fold's rows are missing.
---@param examples affetto.Examples
---@param settings table
---@return table state
local function fit_svc(examples, settings)
  if not classes.is_categorical(examples.scales) then
    error("needs a categorical target: name it with --classes COLUMN, or use svr for ratings", 0)
  end
  local state, features, kernel = compute_training_kernel(examples, settings)
  local class_count = #examples.scales
  local signs = classes.encode_one_hot(classes.find_largest(examples.ratings), class_count) - 0.5
  local folds = examples.list_calibration_folds and examples.list_calibration_folds() or {}
  local blocks = list.map(folds, function(rows)
    local block = signs:copy()
    grouping.set_rows(block, rows, signs:take(rows) * NAN)
    return block
  end)
  local dual_weights, intercepts =
    core.fit_svc(kernel, array.concat(list.concat({ signs }, blocks)), settings)
  -- The calibration's prior expects scores from 0 to 1, and the margins are at -1 and 1.
  dual_weights, intercepts = dual_weights / 2, (intercepts + 1) / 2
  set_support_vectors(state, features, dual_weights:slice(nil, { 1, class_count }))
  state.intercepts = intercepts:slice({ 1, class_count })
  if #folds > 0 then
    local scores = kernel:dot(dual_weights) + intercepts
    state.held_out_scores = array.zeros(#signs, class_count)
    for index, rows in ipairs(folds) do
      local columns = array.range(1, class_count) + index * class_count
      grouping.set_rows(state.held_out_scores, rows, scores:take(rows, columns))
    end
  end
  return state
end

---@param state table
---@return integer
local function count_features(state)
  return state.support_vectors:cols()
end

---@param state table
---@param features affetto.Array tracks x features
---@param settings table
---@return affetto.Array tracks x targets
local function compute_decision_values(state, features, settings)
  local standardised = ((features - state.feature_mean) / state.feature_scale):fill_nan(0)
  local gamma = settings.gamma / features:cols()
  local kernel = core.compute_rbf_kernel(standardised, state.support_vectors, gamma)
  return kernel:fill_nan(0):dot(state.dual_weights) + state.intercepts
end

--- Epsilon support vector regression with an RBF kernel (LIBSVM), fitted for each target. Features
--- and targets are standardised on the training tracks, so the settings suit any scale. A missing
--- feature is imputed with its mean.
---@type fun(settings: affetto.SvrSettings?): affetto.Step
svm.svr = static_adapter.define_built_in({
  name = "svr",
  version = 2,
  max_tracks = MAX_TRACKS,
  options = {
    c = options.number(0.6, 1e-6, 1e4),
    epsilon = options.number(0.3, 0, 100),
    gamma = GAMMA_OPTION,
  },
  state_fields = STATE_FIELDS,
  migrations = {
    [1] = function(saved)
      migrations.rename_fields(saved.state, {
        mean = "feature_mean",
        scale = "feature_scale",
        support = "support_vectors",
        weights = "dual_weights",
        offsets = "intercepts",
      })
    end,
  },
  fit = fit_svr,
  count_features = count_features,
  predict = compute_decision_values,
})

---@class affetto.SvcSettings
---@field c number? the regularisation parameter C, which weights the margin violations; 2
---@field gamma number? the RBF kernel is exp(-gamma * mean squared difference of the features); 0.5

--- Support vector classification with an RBF kernel (LIBSVM's C-SVC), one class against the rest. It
--- learns each track's most voted class, and its decision values are calibrated to probabilities.
--- Features are standardised on the training tracks, and a missing one is imputed with its mean.
---@type fun(settings: affetto.SvcSettings?): affetto.Step
svm.svc = static_adapter.define_built_in({
  name = "svc",
  version = 1,
  max_tracks = MAX_TRACKS,
  options = { c = options.number(2, 1e-6, 1e4), gamma = GAMMA_OPTION },
  state_fields = STATE_FIELDS,
  fit = fit_svc,
  get_held_out_scores = function(state)
    return state.held_out_scores
  end,
  count_features = count_features,
  predict = compute_decision_values,
})

return svm
