--- Makes a step of a learner of static targets, which itself only maps matrices to matrices.
local array = require("affetto.data.array")
local errors = require("affetto.util.errors")
local extension = require("affetto.estimators.extension")
local options = require("affetto.util.options")
local schema = require("affetto.model.schema")
local step = require("affetto.pipeline.step")
local structural_steps = require("affetto.pipeline.structural_steps")

local static_adapter = {}

--- A regressor from one feature vector per track to static targets.
---@class affetto.StaticLearner: affetto.EstimatorDefinition
---@field fit fun(examples: affetto.Examples, settings: table): table returns the state, a table of plain data and arrays, from `examples:matrix()` and `examples.ratings`
---@field predict fun(state: table, features: affetto.Array, settings: table): affetto.Array maps tracks x features to tracks x targets; a row must not depend on the other rows
---@field count_features? fun(state: table): integer the number of training features; an input of another width is then rejected
---@field assess? fun(state: table, features: affetto.Array, explain: boolean?): affetto.Assessment prediction intervals, out-of-distribution flags and, if `explain` is set, explanations
---@field max_tracks integer? the maximum number of training tracks

---@param learner affetto.StaticLearner
---@param state table
---@param features affetto.Array
---@param settings table
---@return affetto.Array
local function predict_checked(learner, state, features, settings)
  local feature_count = learner.count_features and learner.count_features(state)
  if feature_count and features:cols() ~= feature_count then
    error(("was fitted on %d features, but is given %d"):format(feature_count, features:cols()), 0)
  end
  local predicted = learner.predict(state, features, settings)
  if not array.is_array(predicted) or predicted:is_vector() or #predicted ~= #features then
    error(("predict must return a matrix with %d rows, one per track"):format(#features), 0)
  end
  return predicted
end

---@class affetto.BuiltInStaticLearner: affetto.StaticLearner, affetto.BuiltInEstimator
---@field is_batch_invariant boolean? see affetto.NodeTraits
---@field get_held_out_scores? fun(state: table): affetto.Array see affetto.StepDefinition

---@param learner affetto.StaticLearner|affetto.BuiltInStaticLearner
---@return affetto.StepDefinition
local function adapt_learner(learner)
  return {
    name = learner.name,
    version = learner.version,
    inputs = { "vector" },
    output = "ratings",
    supervised = true,
    options = learner.options,
    state_schema = learner.state_fields and schema.record(learner.state_fields),
    migrations = learner.migrations,
    max_tracks = learner.max_tracks,
    get_held_out_scores = learner.get_held_out_scores,
    fit = function(examples, settings)
      return schema.TABLE.convert(learner.fit(examples, settings), "the result of fit")
    end,
    connect = function(input, settings, state, identity)
      local traits =
        { kind = "ratings", learned = true, is_batch_invariant = learner.is_batch_invariant }
      if learner.assess then
        traits.assess = function(features, explain)
          return learner.assess(state, features, explain)
        end
      end
      return structural_steps.map_matrix({ input }, identity, traits, function(features)
        local name = learner.name
        return errors.call_with_context(name, predict_checked, learner, state, features, settings)
      end)
    end,
  }
end

---@param learner affetto.BuiltInStaticLearner
---@return fun(settings: table?): affetto.Step
function static_adapter.define_built_in(learner)
  return step.define(adapt_learner(learner))
end

--- Defines a learner of static targets, and returns the function that creates its step. The step
--- can be tuned, cached and saved. A saved model loads once the definition has run again.
---@param learner affetto.StaticLearner its name, version, settings and functions
---@return fun(settings: table?): affetto.Step
function static_adapter.define(learner)
  return extension.define({
    function_name = "define_static",
    fields = {
      fit = extension.FUNCTION,
      predict = extension.FUNCTION,
      count_features = extension.FUNCTION,
      assess = extension.FUNCTION,
      max_tracks = options.integer(nil, 1),
    },
    required = { "fit", "predict" },
    adapt = adapt_learner,
  }, learner)
end

return static_adapter
