--- Makes a step of a learner of time-varying targets, which itself only maps matrices to matrices.
--- It aligns each frame of features with its target, scales both, and timestamps the predictions.
local GraphNode = require("affetto.pipeline.graph_node")
local Series = require("affetto.data.series")
local array = require("affetto.data.array")
local core = require("affetto.core")
local curves = require("affetto.data.curves")
local executor = require("affetto.pipeline.executor")
local extension = require("affetto.estimators.extension")
local list = require("affetto.util.list")
local migrations = require("affetto.model.migrations")
local options = require("affetto.util.options")
local scaler = require("affetto.estimators.scaler")
local schema = require("affetto.model.schema")
local step = require("affetto.pipeline.step")

local sequence_adapter = {}

--- The training set of a time-varying learner: the tracks' frames, concatenated and scaled.
---@class affetto.Sequences
---@field x affetto.Array frames x features, with missing values imputed
---@field y affetto.Array frames x targets, `ahead` frames later; NaN where there is no rating
---@field lengths integer[] the number of frames of each track
---@field groups integer[] by track; a validation split must keep equal values together
---@field corpus_ids integer[]? for a pool, the index of each track's corpus
---@field seed integer the random seed for this step in this fold
---@field settings table the step's settings

--- A causal sequence regressor from frames of features to time-varying targets. Besides its own
--- `options`, its step has the settings `ahead` (the forecast horizon in frames) and `memory`.
---@class affetto.TimeVaryingLearner: affetto.EstimatorDefinition
---@field fit? fun(sequences: affetto.Sequences): table returns the state, a table of plain data and arrays; either this or `fit_all` is required
---@field fit_all? fun(training_sets: affetto.Sequences[]): table[] a batched `fit`, which returns one state per training set
---@field predict fun(x: affetto.Array, lengths: integer[], settings: table, state: table, member: integer?): affetto.Array maps scaled frames x features to scaled frames x targets. A frame may depend only on itself and, if `settings.memory` is set, on earlier frames of its track. `member` selects one network of an ensemble
---@field open_stream? fun(settings: table, state: table): fun(x: affetto.Array): affetto.Array returns `predict` for the successive blocks of one stream, which carries its state between them. Without it, a stream keeps all its frames, and runs `predict` on them for each block
---@field ahead integer? the default of the setting `ahead`; 0
---@field feature_scaling "standard"|"min_max"|nil to zero mean and unit variance, or to the range 0 to 1; "standard"
---@field target_scaling "standard"|"min_max"|nil likewise; "min_max" uses a target's declared scale if it has one; "standard"

--- A batch of training sets is fitted once their features exceed this many values.
local MAX_BATCH_VALUES = 1 << 25

--- Upgrades the adapter's part of a built-in learner's state from version 1 to 2.
---@param saved affetto.SavedStep
function sequence_adapter.migrate_version_1(saved)
  local state = saved.state or {}
  migrations.rename_fields(state.features, { span = "scale" })
  migrations.rename_fields(state.ratings, { span = "scale" })
  migrations.rename_fields(
    state,
    { rate = "frame_rate", features = "feature_scaler", ratings = "target_scaler" }
  )
end

--- Returns the time-varying targets of the training tracks, or raises if the targets are static.
---@param examples affetto.Examples
---@return affetto.Curve[]
function sequence_adapter.get_target_curves(examples)
  return examples.curves or error("needs time-varying ratings: add --timeline", 0)
end

--- Imputes and scales features as in training.
---@param features affetto.Array frames x features
---@param state table
---@return affetto.Array
function sequence_adapter.scale_inputs(features, state)
  local mean = state.feature_scaler.mean
  if features:cols() ~= #mean then
    error(("was fitted on %d features, but is given %d"):format(#mean, features:cols()), 0)
  end
  return scaler.transform(state.feature_scaler, features, mean)
end

--- The times that the input's frames predict.
---@param input affetto.Series
---@param settings table
---@return {rate: number, start: number}
local function get_output_grid(input, settings)
  return { rate = input.rate, start = input.start + settings.ahead / input.rate }
end

--- The targets at the times that each input's frames predict, concatenated.
---@param inputs affetto.Series[]
---@param target_curves affetto.Curve[]
---@param settings table
---@return affetto.Array frames x targets
function sequence_adapter.align_targets(inputs, target_curves, settings)
  local grids, lengths = {}, {}
  for track_index, input in ipairs(inputs) do
    grids[track_index], lengths[track_index] = get_output_grid(input, settings), #input.values
  end
  return core.resample_curves(target_curves, grids, lengths)
end

---@param input affetto.Series
---@param frame_rate number
local function check_frame_rate(input, frame_rate)
  if math.abs(input.rate / frame_rate - 1) > 1e-6 then
    local message = "the frame rate is %g per second, but must be %g for every track"
    error(message:format(input.rate, frame_rate), 0)
  end
end

--- Concatenates the tracks' frames. Raises unless all have `frame_rate`.
---@param inputs affetto.Series[]
---@param frame_rate number
---@return affetto.Array features, integer[] lengths
local function stack_frames(inputs, frame_rate)
  for _, input in ipairs(inputs) do
    if #input.values == 0 or input.rate <= 0 then
      error("a track has no frames of time-varying features", 0)
    end
    check_frame_rate(input, frame_rate)
  end
  return curves.stack(list.pluck(inputs, "values"))
end

--- Returns the scaled training set, and the adapter's part of the state.
---@param learner affetto.TimeVaryingLearner
---@param examples affetto.Examples
---@param settings table
---@return affetto.Sequences sequences, table state
local function prepare_sequences(learner, examples, settings)
  local target_curves = sequence_adapter.get_target_curves(examples)
  local inputs = examples.read(executor.compute_series)
  local features, lengths = stack_frames(inputs, inputs[1].rate)
  local targets = sequence_adapter.align_targets(inputs, target_curves, settings)
  local is_unrated = targets:isnan():min(1)
  if is_unrated:max() == 1 then
    local message = "no training track has rating %d at the times of its features"
    error(message:format(is_unrated:argmax()), 0)
  end
  local target_scaler = scaler.fit(targets, learner.target_scaling)
  if learner.target_scaling == "min_max" and examples.scales then
    for index, target in ipairs(examples.scales) do
      if target.min then
        target_scaler.offset[index] = target.min
        target_scaler.scale[index] = target.max - target.min
      end
    end
  end
  local state = {
    frame_rate = inputs[1].rate,
    feature_scaler = scaler.fit(features, learner.feature_scaling),
    target_scaler = target_scaler,
  }
  local sequences = {
    x = sequence_adapter.scale_inputs(features, state),
    y = scaler.transform(target_scaler, targets),
    lengths = lengths,
    groups = examples.groups,
    corpus_ids = examples.corpus_ids,
    seed = examples.seed,
    settings = settings,
  }
  return sequences, state
end

---@param learner affetto.TimeVaryingLearner
---@param requests {examples: affetto.Examples, settings: table}[]
---@return table[] states
local function fit_in_batches(learner, requests)
  local states, batch, value_count = {}, {}, 0
  for index, request in ipairs(requests) do
    local sequences, state = prepare_sequences(learner, request.examples, request.settings)
    states[index] = state
    table.insert(batch, sequences)
    value_count = value_count + #sequences.x * sequences.x:cols()
    if value_count > MAX_BATCH_VALUES or index == #requests then
      local learned = learner.fit_all and learner.fit_all(batch) or list.map(batch, learner.fit)
      for batch_index = 1, #batch do
        local batch_state = states[index - #batch + batch_index]
        extension.merge_fields(batch_state, learned[batch_index], "the result of fit")
      end
      batch, value_count = {}, 0
    end
  end
  return states
end

--- Converts the result of `predict` for `frame_count` frames to the targets' units.
---@param scaled any
---@param frame_count integer
---@param state table
---@return affetto.Array
local function unscale_predictions(scaled, frame_count, state)
  if not array.is_array(scaled) or scaled:is_vector() or #scaled ~= frame_count then
    error(("predict must return a matrix with %d rows, one per frame"):format(frame_count), 0)
  end
  return scaler.inverse_transform(state.target_scaler, scaled)
end

--- The `open_stream` of a learner that has only `predict`.
---@param learner affetto.TimeVaryingLearner
---@param settings table
---@param state table
---@return fun(x: affetto.Array): affetto.Array
local function open_replaying_stream(learner, settings, state)
  local history ---@type affetto.Array?
  return function(x)
    history = history and settings.memory and array.stack({ history, x }) or x
    return learner.predict(history, { #history }, settings, state):slice({ -#x, -1 })
  end
end

---@param learner affetto.TimeVaryingLearner
---@param settings table
---@param state table
---@return affetto.BlockTransform
local function open_stream(learner, settings, state)
  local predict_block = learner.open_stream and learner.open_stream(settings, state)
    or open_replaying_stream(learner, settings, state)
  return function(blocks)
    local input = blocks[1]
    check_frame_rate(input, state.frame_rate)
    local predicted = array.zeros(0, #state.target_scaler.scale)
    if #input.values > 0 then
      local x = sequence_adapter.scale_inputs(input.values, state)
      predicted = unscale_predictions(predict_block(x), #x, state)
    end
    local grid = get_output_grid(input, settings)
    return Series.new(predicted, grid.rate, grid.start)
  end
end

---@class affetto.BuiltInTimeVaryingLearner: affetto.TimeVaryingLearner, affetto.BuiltInEstimator

---@param learner affetto.TimeVaryingLearner|affetto.BuiltInTimeVaryingLearner
---@return affetto.StepDefinition
local function adapt_learner(learner)
  if not (learner.fit or learner.fit_all) then
    error("define_time_varying: either fit or fit_all must be a function", 0)
  end
  local option_specs = extension.merge_fields({
    ahead = options.integer(learner.ahead or 0, 0, 10000),
    memory = options.boolean(true),
  }, learner.options, "options")
  local state_fields = extension.merge_fields({
    frame_rate = schema.NUMBER,
    feature_scaler = scaler.SCHEMA,
    target_scaler = scaler.SCHEMA,
  }, learner.state_fields or {}, "state_fields")
  local make_record = learner.state_fields and schema.record or schema.open_record

  local function simulate(features, lengths, settings, state, member)
    local x = sequence_adapter.scale_inputs(features, state)
    return unscale_predictions(learner.predict(x, lengths, settings, state, member), #x, state)
  end

  return {
    name = learner.name,
    version = learner.version,
    inputs = { "series" },
    output = "timeline",
    supervised = true,
    options = option_specs,
    state_schema = make_record(state_fields),
    migrations = learner.migrations,
    simulate = simulate,
    fit_all = function(requests)
      return fit_in_batches(learner, requests)
    end,
    fit = function(examples, settings)
      return fit_in_batches(learner, { { examples = examples, settings = settings } })[1]
    end,
    connect = function(input, settings, state, identity)
      local traits = { kind = "timeline", learned = true }
      function traits.open_stream()
        return open_stream(learner, settings, state)
      end
      return GraphNode.map({ input }, identity, traits, function(inputs)
        local features, lengths = stack_frames(inputs[1], state.frame_rate)
        local predictions = simulate(features, lengths, settings, state):split(lengths)
        return list.map(inputs[1], function(series, track_index)
          local grid = get_output_grid(series, settings)
          return Series.new(predictions[track_index], grid.rate, grid.start)
        end)
      end)
    end,
  }
end

---@param learner affetto.BuiltInTimeVaryingLearner
---@return fun(settings: table?): affetto.Step
function sequence_adapter.define_built_in(learner)
  return step.define(adapt_learner(learner))
end

--- Defines a causal learner of time-varying targets, and returns the function that creates its
--- step. The step can be tuned, cached and saved. A saved model loads once the definition has run
--- again.
---@param learner affetto.TimeVaryingLearner its name, version, settings and functions
---@return fun(settings: table?): affetto.Step
function sequence_adapter.define(learner)
  local scaling_method = options.one_of("standard", { "standard", "min_max" })
  return extension.define({
    function_name = "define_time_varying",
    fields = {
      fit = extension.FUNCTION,
      fit_all = extension.FUNCTION,
      predict = extension.FUNCTION,
      open_stream = extension.FUNCTION,
      ahead = options.integer(0, 0, 10000),
      feature_scaling = scaling_method,
      target_scaling = scaling_method,
    },
    required = { "predict" },
    adapt = adapt_learner,
  }, learner)
end

return sequence_adapter
