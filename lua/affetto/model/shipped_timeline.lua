--- Assembles the shipped timeline from a static model and the few parameters that it adds to it.
local Model = require("affetto.model")
local list = require("affetto.util.list")
local safetensors = require("affetto.io.safetensors")
local serialisation = require("affetto.model.serialisation")
local step = require("affetto.pipeline.step")
local step_registry = require("affetto.pipeline.step_registry")

local shipped_timeline = {}

local STEP_NAME = "timeline_from_static"
local TARGET_NAMES = { "arousal", "valence" }

---@type affetto.FileFormat
local FORMAT = { name = "affetto timeline parameters", version = 1 }

---@param name string
---@return affetto.StepDefinition
local function get_definition(name)
  return (assert(step_registry.load_built_in(name)))
end

--- The model shares the static model's steps, state and fingerprints.
---@param static_model affetto.Model af.features.descriptors, optionally af.learn.weigh, and a learner of arousal and valence
---@param state affetto.FromStaticModel? nil for a model that is only used to fit that state
---@return affetto.Model
function shipped_timeline.assemble(static_model, state)
  local static_info, descriptors = static_model.info, static_model:list_steps()[1]
  local columns = list.take(list.invert(list.pluck(static_info.ratings, "name")), TARGET_NAMES)
  local sections = step.new(get_definition("sections"), descriptors.step.settings)
  -- With the same DC removal, all three feature steps share one spectral analysis.
  local momentary_settings = { causal = false, remove_dc = descriptors.step.settings.remove_dc }
  local momentary = step.new(get_definition("momentary"), momentary_settings)
  local output = {
    step = step.new(get_definition(STEP_NAME), { columns = columns }),
    state = state,
    inputs = {
      static_model.output,
      { step = sections, inputs = descriptors.inputs },
      { step = momentary, inputs = descriptors.inputs },
    },
  }
  return Model.new(output, {
    recipe = "shipped",
    input = "audio",
    ratings = list.take(static_info.ratings, columns),
    means = list.take(static_info.means, columns),
    ranges = static_info.ranges and list.take(static_info.ranges, columns),
    timeline = { rate = state and state.frame_rate or 0 },
    hears_future = true,
    dataset = static_info.dataset,
    digests = static_info.digests,
    fingerprints = static_info.fingerprints,
    diagnostics = static_info.diagnostics,
    seed = static_info.seed,
  })
end

--- Saves the parameters that `model` adds to its static model.
---@param model affetto.Model from `assemble`
---@param path string
function shipped_timeline.save_parameters(model, path)
  local state = serialisation.convert_state(get_definition(STEP_NAME), model.output.state, true)
  safetensors.write(path, FORMAT, assert(state))
end

---@param static_model affetto.Model the one that the shipped parameters were fitted with
---@return affetto.Model
function shipped_timeline.load(static_model)
  local saved_state = safetensors.read(serialisation.get_pretrained_path("timeline"), FORMAT)
  local state = serialisation.convert_state(get_definition(STEP_NAME), saved_state)
  return shipped_timeline.assemble(static_model, state)
end

return shipped_timeline
