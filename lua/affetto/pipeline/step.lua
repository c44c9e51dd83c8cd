--- Steps: the stages that recipes are composed of. A step is a definition with its settings.
local errors = require("affetto.util.errors")
local list = require("affetto.util.list")
local options = require("affetto.util.options")
local step_registry = require("affetto.pipeline.step_registry")
local text = require("affetto.util.text")

local step = {}

--- A type of step. `connect` adds its computation to the graph. If the step learns, `fit` returns
--- the state that `connect` receives: plain data and arrays, so that it can be saved.
---@class affetto.StepDefinition
---@field name string
---@field version integer increment it, and add a migration, when saved settings or state change
---@field component_versions table<string, integer>? of parts of the output that are versioned separately, by name
---@field select_components? fun(settings: table): string[] the names of the parts that these settings use; required with `component_versions`
---@field inputs affetto.Kind[] the input kinds that it accepts
---@field output affetto.Kind? defaults to the input's kind
---@field options table<string, affetto.Option> the specification of its settings
---@field state_schema affetto.Schema? the fields of the state that are saved; without it, the state is saved as it is
---@field migrations table<integer, affetto.StepMigration>? entry n upgrades a saved step from version n to n + 1
---@field supervised boolean? whether `fit` reads the targets
---@field joins boolean? whether `connect` takes a list of nodes: the ends of the preceding branch
---@field lookahead_seconds? fun(settings: table, hop: number): number how far past its own time a row depends on the input, for rows `hop` seconds apart; unbounded by default
---@field custom boolean? made by af.step, so af.load needs the recipe to supply its code
---@field extension boolean? a user-defined learner or coder, which af.load finds by name
---@field declared table? the plain-data fields of a custom step's specification
---@field digest_code? fun(): string? the digest of the user's functions and of the values that they currently reach; nil if results must not be cached
---@field max_tracks integer? the maximum number of training tracks that `fit` accepts
---@field anonymous integer? distinguishes custom steps that have no name
---@field adapt? fun(input: affetto.GraphNode): affetto.GraphNode preprocesses the input of `fit` and `connect`
---@field fit? fun(examples: affetto.Examples, settings: table): table
---@field get_held_out_scores? fun(state: table): affetto.Array for a categorical target, the training tracks' class scores with their groups held out; without it, calibration refits the step on inner folds
---@field fit_all? fun(requests: {examples: affetto.Examples, settings: table}[]): table[] a batched `fit`
---@field simulate? fun(features: affetto.Array, lengths: integer[], settings: table, state: table, member: integer?): affetto.Array time-varying predictions for concatenated tracks, from the ensemble or from one member
---@field connect fun(input: any, settings: table, state: table, identity: table): affetto.GraphNode `identity` is the cache key for GraphNode.map: the step's name, version, settings and state

--- A hyperparameter to be selected by inner cross-validation: see af.tune.
---@class affetto.Tune
---@field values any[] the candidate values
---@field per_rating boolean whether each target gets its own value
local Tune = { __name = "affetto.Tune" }

--- One point of the search grid: for each tuned setting, the index of its value.
---@alias affetto.Choice table<affetto.Tune, integer>

--- One stage of a recipe, with its settings.
---@class affetto.Step
---@field definition affetto.StepDefinition
---@field settings table validated, with defaults; a tuned setting holds the list of its candidates
---@field tunes table<string, affetto.Tune> the tuned settings, by name
local Step = { __name = "affetto.Step" }
Step.__index = Step
step.Step = Step

---@class affetto.TuneOptions
---@field per_rating boolean? whether to select a value for each target separately; false

--- Marks a setting for grid search by cross-validation inside the training folds. If one result of
--- af.tune is used for two settings, both take the same value.
---@param values any[] the candidate values
---@param tune_options affetto.TuneOptions?
---@return affetto.Tune
function step.tune(values, tune_options)
  if type(values) ~= "table" or #values == 0 then
    error("tune: values must be a non-empty list, not " .. text.format_value(values), 0)
  end
  local checked = options.check("tune", tune_options, { per_rating = options.boolean(false) })
  return setmetatable({ values = values, per_rating = checked.per_rating }, Tune)
end

---@param value any
---@return boolean
function step.is_step(value)
  return getmetatable(value) == Step
end

--- Creates a step. Raises if a setting is unknown or out of range.
---@param definition affetto.StepDefinition
---@param settings table?
---@return affetto.Step
function step.new(definition, settings)
  local tunes = {}
  local function check_setting(owner, name, value, option)
    if getmetatable(value) ~= Tune then
      return options.check_value(owner, name, value, option)
    end
    tunes[name] = value
    return list.map(value.values, function(candidate)
      return options.check_value(owner, name, candidate, option)
    end)
  end
  local checked = options.check(definition.name, settings, definition.options, check_setting)
  return setmetatable({ definition = definition, settings = checked, tunes = tunes }, Step)
end

--- Registers a step definition, and returns its constructor. A built-in step must also be listed
--- in step_registry.lua.
---@param definition affetto.StepDefinition
---@return fun(settings: table?): affetto.Step
function step.define(definition)
  if not definition.extension then
    step_registry.built_in[definition.name] = definition
  elseif step_registry.MODULE_BY_STEP_NAME[definition.name] then
    local message = "name is %s, but must differ from the names of the built-in steps"
    error(message:format(text.format_value(definition.name)), 0)
  else
    step_registry.extensions[definition.name] = definition
  end
  return function(settings)
    return step.new(definition, settings)
  end
end

--- Returns a copy in which each tuned setting has the value that `choice` selects.
---@param choice affetto.Choice
---@return affetto.Step
function Step:resolve_tunes(choice)
  local settings = {}
  for name, value in pairs(self.settings) do
    if self.tunes[name] then
      value = value[choice[self.tunes[name]]]
    end
    settings[name] = value
  end
  return setmetatable({ definition = self.definition, settings = settings, tunes = {} }, Step)
end

--- Returns a copy of the step with one setting replaced.
---@param name string the setting
---@param value any its new value, which is not validated
---@return affetto.Step
function Step:but(name, value)
  local copy = setmetatable({ definition = self.definition, settings = {}, tunes = {} }, Step)
  for setting_name, setting_value in pairs(self.settings) do
    copy.settings[setting_name] = setting_value
    copy.tunes[setting_name] = self.tunes[setting_name]
  end
  copy.settings[name] = value
  copy.tunes[name] = nil
  return copy
end

--- Returns the versions of the components that `settings` select, if the definition has components.
---@param definition affetto.StepDefinition
---@param settings table
---@return table<string, integer>?
function step.get_component_versions(definition, settings)
  if not definition.component_versions then
    return nil
  end
  local versions = {}
  for _, name in ipairs(definition.select_components(settings)) do
    versions[name] = definition.component_versions[name]
  end
  return versions
end

--- Returns plain data that identifies the step in cache keys: its name, versions and settings.
---@return table
function Step:identity()
  local definition = self.definition
  return {
    name = definition.name,
    version = definition.version,
    component_versions = step.get_component_versions(definition, self.settings),
    custom = definition.custom,
    extension = definition.extension,
    declared = definition.declared,
    anonymous = definition.anonymous,
    settings = self.settings,
  }
end

--- Applies the definition's preprocessing, if it has any.
---@param input affetto.GraphNode
---@return affetto.GraphNode
function Step:adapt(input)
  return self.definition.adapt and self.definition.adapt(input) or input
end

--- Raises if `training_track_count` exceeds the step's `max_tracks`.
---@param training_track_count integer
function Step:check_track_count(training_track_count)
  local name, max_tracks = self.definition.name, self.definition.max_tracks
  if max_tracks and training_track_count > max_tracks then
    local message = "%s: %d training tracks, above the limit of %d"
    error(message:format(name, training_track_count, max_tracks), 0)
  end
end

--- Fits this step alone on the training tracks, and returns its state.
---@param examples affetto.Examples the training tracks
---@return table state
function Step:learn(examples)
  self:check_track_count(examples.count)
  local definition = self.definition
  return errors.call_with_context(definition.name, definition.fit, examples, self.settings)
end

local uncached_node_count = 0

--- Adds the step to the graph, and returns its output node.
---@param inputs affetto.GraphNode[]
---@param state table?
---@param state_key string? stands for `state` in the node's key
---@return affetto.GraphNode
function Step:connect(inputs, state, state_key)
  local definition = self.definition
  local input = definition.joins and inputs or self:adapt(inputs[1])
  local identity = self:identity()
  identity.state = state_key or state
  if definition.extension then
    -- Unlike built-in code, the user's can change without a new release or version.
    identity.code = definition.digest_code()
    if not identity.code then
      uncached_node_count = uncached_node_count + 1
      identity.anonymous = uncached_node_count
    end
  end
  return errors.call_with_context(
    definition.name,
    definition.connect,
    input,
    self.settings,
    state,
    identity
  )
end

---@param value any
---@return string
function step.format_setting(value)
  if type(value) == "table" then
    return "{" .. table.concat(list.map(value, step.format_setting), ", ") .. "}"
  end
  return type(value) == "number" and ("%g"):format(value) or tostring(value)
end

---@return string
function Step:__tostring()
  local assignments = {}
  for name, value in pairs(self.settings) do
    local prefix = self.tunes[name] and "tune" or ""
    table.insert(assignments, name .. " = " .. prefix .. step.format_setting(value))
  end
  table.sort(assignments)
  return ("%s(%s)"):format(self.definition.name, table.concat(assignments, ", "))
end

return step
