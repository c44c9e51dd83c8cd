--- Linear models of time-varying targets: stepwise regression and ARX.
local array = require("affetto.data.array")
local core = require("affetto.core")
local grouping = require("affetto.data.grouping")
local list = require("affetto.util.list")
local migrations = require("affetto.model.migrations")
local options = require("affetto.util.options")
local schema = require("affetto.model.schema")
local sequence_adapter = require("affetto.estimators.sequence_adapter")

local linear = {}

--- Poles are shrunk to this magnitude at most, so that the simulation is stable.
local MAX_POLE_MAGNITUDE = 0.999

local STATE_FIELDS = {
  weights = schema.MATRIX, -- Lagged features x targets.
  intercepts = schema.VECTOR,
  rho = schema.VECTOR, -- The AR(1) coefficient of each target's residuals.
  feedback = schema.optional(schema.MATRIX), -- ARX only: lagged targets x targets.
}

local MIGRATIONS = {
  [1] = function(saved)
    sequence_adapter.migrate_version_1(saved)
    migrations.rename_fields(saved.state, { offsets = "intercepts" })
  end,
}

---@param settings table
---@return integer
local function get_max_lag(settings)
  return settings.memory and settings.lags or 0
end

--- The part of the prediction that the features give, at lags 0 to `settings.lags`. A track's first
--- frame is repeated for the times before its start.
---@param x affetto.Array
---@param lengths integer[]
---@param settings table
---@param state table
---@return affetto.Array
local function predict_exogenous(x, lengths, settings, state)
  local lag_settings = { min_lag = 0, max_lag = get_max_lag(settings), hold = true }
  local lagged = core.build_lag_matrix(x, lengths, lag_settings)
  return core.multiply_by_row(lagged, state.weights:transpose()) + state.intercepts
end

--- Fits a least-squares regression on the lagged features for each column of `y`.
---@param sequences affetto.Sequences
---@param y affetto.Array
---@param solver_options affetto.LeastSquaresSettings
---@return table<string, affetto.Array> state weights, intercepts and rho
local function fit_regressions(sequences, y, solver_options)
  solver_options.max_lag = get_max_lag(sequences.settings)
  local solutions, rho = core.fit_least_squares(sequences.x, y, sequences.lengths, solver_options)
  local coefficients = solutions:transpose()
  return {
    weights = coefficients:slice({ 1, -2 }),
    intercepts = coefficients[#coefficients]:copy(),
    rho = rho,
  }
end

--- Prepends the rows that earlier blocks left, if there are any.
---@param history affetto.Array?
---@param block affetto.Array
---@return affetto.Array
local function prepend_history(history, block)
  return history and array.stack({ history, block }) or block
end

--- Returns the predictor of one track's successive blocks. It keeps the inputs and outputs that the
--- lags and the feedback need.
---@param settings table
---@param state table
---@return fun(x: affetto.Array): affetto.Array
local function open_stream(settings, state)
  local past_inputs, past_outputs ---@type affetto.Array?, affetto.Array?
  return function(x)
    local inputs = prepend_history(past_inputs, x)
    past_inputs = inputs:slice({ -math.min(#inputs, settings.lags + 1), -1 })
    local exogenous = predict_exogenous(inputs, { #inputs }, settings, state):slice({ -#x, -1 })
    if not state.feedback then
      return exogenous
    end
    local outputs = prepend_history(past_outputs, exogenous)
    outputs = core.simulate_feedback(state.feedback, outputs, { #outputs }, #outputs - #x)
    past_outputs = outputs:slice({ -math.min(#outputs, settings.order), -1 })
    return outputs:slice({ -#x, -1 })
  end
end

---@param x affetto.Array
---@param lengths integer[]
---@param settings table
---@param state table
---@return affetto.Array
local function predict_tracks(x, lengths, settings, state)
  local exogenous = predict_exogenous(x, lengths, settings, state)
  return state.feedback and core.simulate_feedback(state.feedback, exogenous, lengths) or exogenous
end

---@param sequences affetto.Sequences
---@return table state
local function fit_stepwise(sequences)
  local settings = sequences.settings
  return fit_regressions(sequences, sequences.y, {
    autocorrelated = true,
    stepwise = true,
    enter = settings.enter,
    leave = settings.leave,
  })
end

---@class affetto.StepwiseSettings
---@field lags integer? the maximum lag of the candidate predictors, in frames; 4
---@field enter number? the p-value below which a predictor is added; 0.05
---@field leave number? the p-value above which a predictor is removed; 0.1
---@field ahead integer? the forecast horizon, in frames; 0
---@field memory boolean? false uses lag 0 only

--- Stepwise regression on lagged features with AR(1) errors, after Schubert (1999). The error model
--- affects the fit and its tests, but not predictions, which have no observed targets to use.
---@type fun(settings: affetto.StepwiseSettings?): affetto.Step
linear.stepwise = sequence_adapter.define_built_in({
  name = "stepwise",
  version = 2,
  options = {
    lags = options.integer(4, 0, 1000),
    enter = options.number(0.05, 0, 1),
    leave = options.number(0.1, 0, 1),
  },
  state_fields = STATE_FIELDS,
  migrations = MIGRATIONS,
  fit = fit_stepwise,
  predict = predict_tracks,
  open_stream = open_stream,
})

---@param sequences affetto.Sequences
---@return table state
local function fit_joint_arx(sequences)
  local settings, y = sequences.settings, sequences.y
  if settings.order == 0 or not settings.memory then
    return fit_regressions(sequences, y, {})
  end
  local state = fit_regressions(sequences, y, { order = settings.order })
  local feedback_count = settings.order * y:cols()
  local feedback = state.weights:slice({ 1, feedback_count })
  state.weights = state.weights:slice({ feedback_count + 1, -1 })
  local shrinkage = MAX_POLE_MAGNITUDE / core.find_largest_pole(feedback)
  if shrinkage < 1 then
    -- Scaling the coefficients of lag k by shrinkage ^ k scales every pole by shrinkage.
    for row = 1, #feedback do
      local lag = (row - 1) // y:cols() + 1
      feedback[row] = feedback[row] * shrinkage ^ lag
    end
    local lagged_targets =
      core.build_lag_matrix(y, sequences.lengths, { min_lag = 1, max_lag = settings.order })
    state = fit_regressions(sequences, y - lagged_targets:dot(feedback), {})
  end
  state.feedback = feedback
  return state
end

--- A model in which each target depends on no other target's past.
---@param sequences affetto.Sequences
---@return table state
local function fit_separate_arx(sequences)
  local target_count, order = sequences.y:cols(), sequences.settings.order
  local states = list.map(list.range(target_count), function(target)
    return fit_joint_arx(list.merge(sequences, { y = sequences.y:take(nil, { target }) }))
  end)
  local feedback = array.zeros(order * target_count, target_count)
  for target, state in ipairs(states) do
    for lag = 1, order do
      feedback[(lag - 1) * target_count + target][target] = state.feedback[lag][1]
    end
  end
  return {
    weights = array.concat(list.pluck(states, "weights")),
    intercepts = array.concat(list.pluck(states, "intercepts")),
    rho = array.concat(list.pluck(states, "rho")),
    feedback = feedback,
  }
end

--- The joint model learns only from frames that have every target, so it would ignore those corpora
--- of a pool that lack one.
---@param sequences affetto.Sequences
---@return table state
local function fit_arx(sequences)
  local settings = sequences.settings
  if sequences.corpus_ids and settings.order > 0 and settings.memory then
    local track_means = array.stack(list.map(sequences.y:split(sequences.lengths), function(frames)
      return frames:nanmean(1)
    end))
    local corpus_means = grouping.average_by_label(track_means, sequences.corpus_ids)
    if corpus_means:isnan():max() == 1 then
      return fit_separate_arx(sequences)
    end
  end
  return fit_joint_arx(sequences)
end

---@class affetto.ArxSettings
---@field order integer? the autoregressive order: the number of past frames of the targets; 2
---@field lags integer? the number of past frames of the features; 4
---@field ahead integer? the forecast horizon, in frames; 0
---@field memory boolean? false leaves a regression on the current frame

--- A multivariate autoregressive model with exogenous inputs (ARX), identified by least squares,
--- after Korhonen (2004). It predicts by simulation from the training mean, feeding back its own
--- outputs. In a pool whose corpora have different targets, each target feeds back only its own.
---@type fun(settings: affetto.ArxSettings?): affetto.Step
linear.arx = sequence_adapter.define_built_in({
  name = "arx",
  version = 2,
  options = { order = options.integer(2, 0, 100), lags = options.integer(4, 0, 1000) },
  state_fields = STATE_FIELDS,
  migrations = MIGRATIONS,
  fit = fit_arx,
  predict = predict_tracks,
  open_stream = open_stream,
})

return linear
