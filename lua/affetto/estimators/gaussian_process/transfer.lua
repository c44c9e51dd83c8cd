--- af.learn.transfer: transfer learning, with a shipped model's predictions as features.
local array = require("affetto.data.array")
local core = require("affetto.core")
local descriptor_steps = require("affetto.features.descriptors")
local executor = require("affetto.pipeline.executor")
local fingerprints = require("affetto.pipeline.fingerprints")
local gems_names = require("affetto.targets.gems")
local inference = require("affetto.estimators.gaussian_process.inference")
local list = require("affetto.util.list")
local load_model = require("affetto.model.load")
local options = require("affetto.util.options")
local pretrained_experts = require("affetto.estimators.gaussian_process.pretrained_experts")
local saved_state = require("affetto.estimators.gaussian_process.saved_state")
local schema = require("affetto.model.schema")
local serialisation = require("affetto.model.serialisation")
local step = require("affetto.pipeline.step")
local structural_steps = require("affetto.pipeline.structural_steps")

--- A source model that was trained on a larger fraction of the training tracks is not used.
local MAX_SHARED_FRACTION = 0.02
local NAN = 0 / 0

--- The targets of the shipped static model that each value of the setting `model` selects.
local TARGET_NAMES = { affect = { "arousal", "valence" }, gems = gems_names }

--- The source model's descriptors. They are computed from the audio if `input` has other groups.
---@param input affetto.GraphNode
---@param source affetto.GaussianProcess
---@return affetto.GraphNode
local function connect_descriptors(input, source)
  local audio = input.source.root
  if audio.kind ~= "audio" or not input.families then
    return input
  end
  local group_names = list.pluck(source.embedding.feature_groups, "name")
  if table.concat(group_names, " ") == table.concat(list.pluck(input.families, "name"), " ") then
    return input
  end
  return descriptor_steps.track_descriptors({ groups = group_names }):connect({ audio })
end

--- A node that is 1 for each track that the source model was trained on, and otherwise 0. Without
--- audio or stored fingerprints, it compares the descriptors.
---@param descriptors affetto.GraphNode
---@param state {source: affetto.GaussianProcess, fingerprints: affetto.Array?}
---@return affetto.GraphNode
local function flag_training_music(descriptors, state)
  if state.fingerprints and descriptors.source.root.kind == "audio" then
    local track_fingerprints = fingerprints.connect(descriptors.source)
    return fingerprints.connect_matches(track_fingerprints, state.fingerprints)
  end
  local function flag_duplicates(features)
    return inference.flag_duplicates(state.source, features):reshape(#features, 1)
  end
  local identity =
    { name = "match_descriptors", reference = core.compute_digest(state.source.inducing_points) }
  return structural_steps.map_matrix({ descriptors }, identity, { learned = true }, flag_duplicates)
end

--- Whether the source was trained on few enough of the training tracks to be used.
---@param examples affetto.Examples
---@param source affetto.GaussianProcess
---@param source_fingerprints affetto.Array
---@return boolean
local function is_independent(examples, source, source_fingerprints)
  local state = { source = source, fingerprints = source_fingerprints }
  local shared_fraction = examples.read(function(input, track_indices)
    local flags = flag_training_music(connect_descriptors(input, source), state)
    return executor.compute_matrix(flags, track_indices):mean()
  end)
  return shared_fraction <= MAX_SHARED_FRACTION
end

--- Selects the experts of the corpora that the training tracks are not from.
---@param examples affetto.Examples
---@param model affetto.Model
---@return table state
local function select_experts(examples, model)
  local process = model:state("gp")
  local corpora = list.filter(pretrained_experts.load(model), function(corpus)
    return is_independent(examples, process, corpus.fingerprints)
  end)
  if #corpora == 0 then
    return {}
  end
  return {
    source = pretrained_experts.make_process(process, corpora),
    fingerprints = array.concat(list.pluck(corpora, "fingerprints")),
  }
end

---@param examples affetto.Examples
---@param settings table
---@return table state
local function fit_transfer(examples, settings)
  local model = load_model(serialisation.get_pretrained_path("affect"))
  local state = {}
  if settings.model == "experts" then
    state = select_experts(examples, model)
  elseif is_independent(examples, model:state("gp"), model.info.fingerprints) then
    local index_by_name = list.invert(list.pluck(model.info.ratings, "name"))
    state = {
      source = model:state("gp"),
      target_indices = list.take(index_by_name, TARGET_NAMES[settings.model]),
      fingerprints = model.info.fingerprints,
    }
  end
  state.credit = model.info.dataset.credit
  return state
end

---@class affetto.TransferSettings
---@field model "affect"|"gems"|"experts"|nil which predictions to use: arousal and valence, the nine GEMS emotions, or those of each corpus's own experts; "affect"

--- Maps af.features.descriptors({ level = false }) to the shipped model's predictions, as features
--- for another learner. Tracks that the model was trained on get missing values. If those are over
--- 2% of the training tracks, all tracks do; with "experts", only that corpus's experts are omitted.
---@type fun(settings: affetto.TransferSettings?): affetto.Step
return step.define({
  name = "transfer",
  version = 2,
  inputs = { "vector" },
  options = { model = options.one_of("affect", { "affect", "gems", "experts" }) },
  state_schema = schema.record({
    source = schema.optional(saved_state.PROCESS),
    target_indices = schema.optional(schema.list(schema.NON_NEGATIVE_INTEGER)), -- All, if absent.
    fingerprints = schema.optional(schema.VECTOR),
    credit = schema.optional(schema.STRING),
  }),
  migrations = {
    [1] = function(saved)
      if saved.state.source then
        saved_state.migrate_process_version_1(saved.state.source)
      end
    end,
  },
  fit = fit_transfer,
  connect = function(input, _, state, identity)
    local traits = { learned = true }
    if not state.source then
      return structural_steps.map_matrix({ input }, identity, traits, function(features)
        return array.zeros(#features, 1) + NAN
      end)
    end
    local descriptors = connect_descriptors(input, state.source)
    local parents = { descriptors, flag_training_music(descriptors, state) }
    return structural_steps.map_matrix(parents, identity, traits, function(features, flags)
      local mask = flags:map(function(flag)
        return flag == 1 and NAN or 0
      end)
      return inference.predict(state.source, features):take(nil, state.target_indices) + mask
    end)
  end,
})
