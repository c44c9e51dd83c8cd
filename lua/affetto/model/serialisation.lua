--- The model file format: steps, settings and fitted arrays, never code. See docs/models.md.
local config = require("affetto.config")
local diagnostics = require("affetto.model.prediction_diagnostics")
local files = require("affetto.io.files")
local list = require("affetto.util.list")
local migrations = require("affetto.model.migrations")
local safetensors = require("affetto.io.safetensors")
local schema = require("affetto.model.schema")
local text = require("affetto.util.text")

local serialisation = {}

---@type affetto.FileFormat
local FORMAT = { name = "affetto model", version = 2 }

local PRETRAINED_DIRECTORY = files.join_path((files.split_path(select(2, ...))), "pretrained")

--- In predictions per second. It bounds the memory that a damaged file can ask for.
local MAX_TARGET_RATE = 10000

local optional, from_field = schema.optional, schema.from_field

local TARGET = schema.record({
  name = schema.STRING,
  kind = schema.STRING,
  min = optional(schema.NUMBER),
  max = optional(schema.NUMBER),
  neutral = optional(schema.NUMBER),
  sign_only = optional(schema.BOOLEAN),
  target = optional(schema.STRING),
  class = optional(schema.STRING),
})

local TARGET_RATE = schema.make_type(
  "a number above 0 and at most " .. MAX_TARGET_RATE,
  function(rate)
    return type(rate) == "number" and rate > 0 and rate <= MAX_TARGET_RATE
  end
)

local TARGET_RANGE = schema.record({ min = schema.NUMBER, max = schema.NUMBER })

local CORPUS_FIELDS = {
  name = schema.STRING,
  track_count = from_field("tracks", schema.NON_NEGATIVE_INTEGER),
  credit = optional(schema.STRING),
}

local DATASET = schema.record(list.merge(CORPUS_FIELDS, {
  corpora = optional(schema.list(schema.record(CORPUS_FIELDS))),
}))

--- The saved form of affetto.ModelInfo.
local INFO = schema.record({
  recipe = schema.STRING,
  input = schema.STRING,
  targets = from_field("ratings", optional(schema.list(TARGET))),
  time_varying = from_field("timeline", optional(schema.record({ rate = TARGET_RATE }))),
  table_columns = from_field("features", optional(schema.list(schema.STRING))),
  dataset = optional(DATASET),
  digests = optional(schema.STRING),
  fingerprints = optional(schema.VECTOR),
  means = optional(schema.list(schema.NUMBER)),
  ranges = optional(schema.list(optional(TARGET_RANGE, false))),
  non_causal = from_field("hears_future", optional(schema.BOOLEAN)),
  diagnostics = optional(diagnostics.SCHEMA),
  seed = optional(schema.NON_NEGATIVE_INTEGER),
  tuned_settings = from_field("chosen", optional(schema.list(schema.TABLE))),
})

--- A step as the file holds it, before its migrations and its state schema are applied.
---@class affetto.SavedStep
---@field name string
---@field version integer
---@field component_versions table<string, integer>?
---@field custom boolean?
---@field extension boolean?
---@field settings table
---@field state table?
---@field inputs integer[] indices of earlier steps; 0 is the model's input

local STEP = schema.record({
  name = schema.STRING,
  version = schema.NON_NEGATIVE_INTEGER,
  component_versions = optional(schema.map(schema.NON_NEGATIVE_INTEGER)),
  custom = optional(schema.BOOLEAN),
  extension = optional(schema.BOOLEAN),
  settings = schema.TABLE,
  state = optional(schema.TABLE),
  inputs = schema.list(schema.NON_NEGATIVE_INTEGER),
})

local STEPS = schema.list(STEP)

--- Rewords a Lua runtime error that inconsistent model data caused. Such an error starts with a
--- source location, which means nothing to a user.
---@param message any
---@return string? nil for an error that was raised deliberately
function serialisation.describe_structure_error(message)
  local detail = tostring(message):match("affetto/[%w_/]+%.lua:%d+: (.*)")
  return detail and ("damaged: its contents are inconsistent (%s)"):format(text.sanitise(detail))
end

--- Raises unless a model with this step could be loaded again.
---@param step affetto.Step
function serialisation.check_step(step)
  if step.definition.anonymous then
    error("a Lua step needs a name and a version before its model can be saved", 0)
  end
end

--- Raises if two user-defined learners or coders share a name, by which alone they are loaded.
---@param steps affetto.Step[]
local function check_extension_names(steps)
  local definitions_by_name = {}
  for _, definition in ipairs(list.pluck(steps, "definition")) do
    if definition.extension then
      if (definitions_by_name[definition.name] or definition) ~= definition then
        local message = "the model cannot be saved: it uses two definitions with the name %s"
        error(message:format(text.format_value(definition.name)), 0)
      end
      definitions_by_name[definition.name] = definition
    end
  end
end

--- Validates a step's state, and converts it to or from its saved form.
---@param definition affetto.StepDefinition
---@param state table?
---@param is_saving boolean?
---@return table? state nil for a step that does not learn
function serialisation.convert_state(definition, state, is_saving)
  if definition.fit then
    local state_schema = definition.state_schema or schema.TABLE
    return state_schema.convert(state, definition.name .. ".state", is_saving)
  end
end

---@param path string
---@param fitted_steps affetto.Fitted[] in topological order
---@param info affetto.ModelInfo
function serialisation.write(path, fitted_steps, info)
  check_extension_names(list.pluck(fitted_steps, "step"))
  local indices = list.invert(fitted_steps)
  local saved_steps = list.map(fitted_steps, function(fitted)
    serialisation.check_step(fitted.step)
    local saved = fitted.step:identity()
    saved.state = serialisation.convert_state(fitted.step.definition, fitted.state, true)
    saved.inputs = list.map(fitted.inputs, function(input)
      return indices[input] or 0
    end)
    return saved
  end)
  safetensors.write(path, FORMAT, {
    affetto = config.version,
    info = INFO.convert(info, "info", true),
    steps = STEPS.convert(saved_steps, "steps", true),
  })
end

--- Reads a model file and verifies its checksum. The content is not validated: see `decode`.
---@param path string
---@return table content, integer format_version, string checksum
function serialisation.read(path)
  return safetensors.read(path, FORMAT)
end

--- Upgrades a file's content to the current format, and validates it.
---@param content table
---@param format_version integer
---@return affetto.ModelInfo info, affetto.SavedStep[] saved_steps
function serialisation.decode(content, format_version)
  if format_version == 1 then
    migrations.upgrade_format_1(content)
  end
  return INFO.convert(content.info, "info"), STEPS.convert(content.steps, "steps")
end

--- The path of a model that is shipped with affetto.
---@param name "affect"|"experts"|"live"|"timeline"
---@return string
function serialisation.get_pretrained_path(name)
  return files.join_path(PRETRAINED_DIRECTORY, name .. ".model")
end

return serialisation
