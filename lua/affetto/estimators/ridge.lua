--- Ridge regression of static targets, with the penalty chosen by leave-one-group-out cross-validation.
local array = require("affetto.data.array")
local core = require("affetto.core")
local grouping = require("affetto.data.grouping")
local list = require("affetto.util.list")
local options = require("affetto.util.options")
local scaler = require("affetto.estimators.scaler")
local schema = require("affetto.model.schema")
local static_adapter = require("affetto.estimators.static_adapter")

--- The candidate penalties are these powers of ten, times the mean eigenvalue of the Gram matrix.
local MIN_EXPONENT, MAX_EXPONENT, EXPONENT_STEP = -4, 3, 0.5
--- A direction with a smaller fraction of the largest eigenvalue is rounding error.
local MIN_RELATIVE_EIGENVALUE = 1e-10
--- An eigenvalue that no candidate shrinks, for the intercept.
local UNPENALISED_EIGENVALUE = 1e30

--- The eigenvalues and eigenvectors of `centred` times its transpose, without the null space. Returns
--- nothing if the rank is 0.
---@param centred affetto.Array tracks x features
---@return affetto.Array? eigenvalues, affetto.Array? eigenvectors rank x tracks
local function decompose_kernel(centred)
  local is_dual = centred:cols() > #centred
  local values, vectors = (is_dual and centred:transpose() or centred):gram():eigen()
  if values:max() <= 0 then
    return nil
  end
  local kept = values:greater(values:max() * MIN_RELATIVE_EIGENVALUE):find()
  values, vectors = values:take(kept), vectors:take(kept)
  if not is_dual then
    vectors = (vectors / values:sqrt():reshape(#values, 1)):dot(centred:transpose())
  end
  return values, vectors
end

--- Each candidate's sum of squared leave-one-out errors. A residual is divided by 1 minus the track's
--- leverage, so all the candidates take a few matrix products.
---@param eigenvalues affetto.Array
---@param eigenvectors affetto.Array rank x tracks
---@param targets affetto.Array targets x tracks, centred
---@param candidates affetto.Array
---@return affetto.Array[] errors by target
local function compute_track_errors(eigenvalues, eigenvectors, targets, candidates)
  local repeated = array.zeros(#candidates, #eigenvalues) + eigenvalues
  local shrinkage = repeated / (repeated + candidates:reshape(#candidates, 1))
  local complements = (1 - 1 / targets:cols()) - shrinkage:dot(eigenvectors * eigenvectors)
  return list.map(list.range(#targets), function(target)
    local fitted = (shrinkage * eigenvectors:dot(targets[target])):dot(eigenvectors)
    local residuals = (fitted - targets[target]) / complements
    return (residuals * residuals):sum(2)
  end)
end

--- Each candidate's sum of squared leave-one-group-out errors.
---@param eigenvalues affetto.Array
---@param eigenvectors affetto.Array rank x tracks, sorted by group
---@param targets affetto.Array targets x tracks, likewise
---@param candidates affetto.Array
---@param lengths integer[] of the groups
---@return affetto.Array[] errors by target
local function compute_group_errors(eigenvalues, eigenvectors, targets, candidates, lengths)
  local intercept = array.ones(1, targets:cols()) / math.sqrt(targets:cols())
  local vectors = array.stack({ intercept, eigenvectors }):transpose()
  local values = array(list.concat({ UNPENALISED_EIGENVALUE }, eigenvalues:totable()))
  return list.map(list.range(#targets), function(target)
    local copies = targets:take(array.zeros(#candidates) + target)
    local projections = copies:dot(vectors)
    local residuals =
      core.compute_held_out_residuals(vectors, values, copies, candidates, lengths, projections)
    return (residuals ^ 2):sum(2)
  end)
end

--- Each target's candidate penalty with the least squared leave-one-group-out error. If all the
--- tracks are one group, each is left out alone.
---@param eigenvalues affetto.Array
---@param eigenvectors affetto.Array rank x tracks
---@param targets affetto.Array targets x tracks, centred
---@param groups affetto.Array by track
---@return affetto.Array
local function select_penalties(eigenvalues, eigenvectors, targets, groups)
  local candidates = eigenvalues:mean()
    * 10 ^ array.range(MIN_EXPONENT, MAX_EXPONENT, EXPONENT_STEP)
  local order, lengths = grouping.group_rows(groups)
  local errors
  if #lengths == 1 or #lengths == #groups then
    errors = compute_track_errors(eigenvalues, eigenvectors, targets, candidates)
  else
    eigenvectors, targets = eigenvectors:take(nil, order), targets:take(nil, order)
    errors = compute_group_errors(eigenvalues, eigenvectors, targets, candidates, lengths)
  end
  return candidates:take(array.stack(errors):argmin(2))
end

--- Fits targets that are rated on all the tracks.
---@param features affetto.Array tracks x features
---@param targets affetto.Array targets x tracks
---@param groups affetto.Array by track
---@param penalty number?
---@return affetto.Array weights targets x features
---@return affetto.Array intercepts, affetto.Array penalties
local function fit_complete_targets(features, targets, groups, penalty)
  local feature_means, target_means = features:mean(1), targets:mean(2)
  local centred, centred_targets =
    features - feature_means, targets - target_means:reshape(#targets, 1)
  local penalties = array.zeros(#targets) + (penalty or 0)
  local eigenvalues, eigenvectors = decompose_kernel(centred)
  if not (eigenvalues and eigenvectors) then
    return array.zeros(#targets, features:cols()), target_means, penalties
  elseif not penalty then
    penalties = select_penalties(eigenvalues, eigenvectors, centred_targets, groups)
  end
  local divisors = array.zeros(#targets, #eigenvalues)
    + eigenvalues
    + penalties:reshape(#targets, 1)
  local coordinates = eigenvectors:dot(centred_targets:transpose()):transpose() / divisors
  local weights = coordinates:dot(eigenvectors):dot(centred)
  return weights, target_means - weights:dot(feature_means), penalties
end

---@param state table
---@param features affetto.Array
---@return affetto.Array
local function standardise_features(state, features)
  local mean = state.feature_mean
  local scaling = { mean = mean, offset = mean, scale = state.feature_scale }
  return scaler.transform(scaling, features, mean)
end

---@param examples affetto.Examples
---@param settings affetto.RidgeSettings
---@return table state
local function fit_ridge(examples, settings)
  local features, targets = examples:matrix(), examples.ratings:copy("float64")
  local scaling = scaler.fit(features)
  local state = { feature_mean = scaling.mean, feature_scale = scaling.scale }
  features, targets = standardise_features(state, features), targets:transpose()
  local is_rated, weights = 1 - targets:isnan(), array.zeros(#targets, features:cols())
  state.intercepts, state.penalties = array.zeros(#targets), array.zeros(#targets)
  local target_sets = list.group_by(list.range(#targets), function(target)
    return core.compute_digest(is_rated[target])
  end)
  for _, target_indices in ipairs(target_sets) do
    local first_target = target_indices[1]
    local rows = is_rated[first_target]:find()
    if #rows == 0 then
      local name = examples.scales and examples.scales[first_target].name
      error("no training track is rated for " .. (name or ("rating " .. first_target)), 0)
    end
    local set_weights, intercepts, penalties = fit_complete_targets(
      features:take(rows),
      targets:take(target_indices, rows),
      array(examples.groups):take(rows),
      settings.penalty
    )
    grouping.set_rows(weights, target_indices, set_weights)
    grouping.set_rows(state.intercepts, target_indices, intercepts)
    grouping.set_rows(state.penalties, target_indices, penalties)
  end
  state.weights = weights:transpose()
  return state
end

---@class affetto.RidgeSettings
---@field penalty number? the weight of the squared norm of the coefficients, like scikit-learn's `alpha`; 0 gives least squares. By default it is chosen for each target

--- Ridge regression on standardised features, with an unpenalised intercept. By default each target's
--- penalty minimises the leave-one-group-out error within the training tracks. A missing feature is
--- imputed with its mean.
---@type fun(settings: affetto.RidgeSettings?): affetto.Step
return static_adapter.define_built_in({
  name = "ridge",
  version = 1,
  options = { penalty = options.number(nil, 0, 1e30) },
  state_fields = {
    feature_mean = schema.VECTOR,
    feature_scale = schema.VECTOR,
    weights = schema.MATRIX, -- Standardised features x targets.
    intercepts = schema.VECTOR,
    penalties = schema.VECTOR,
  },
  fit = fit_ridge,
  count_features = function(state)
    return #state.weights
  end,
  predict = function(state, features)
    return standardise_features(state, features):dot(state.weights) + state.intercepts
  end,
})
