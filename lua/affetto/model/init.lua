--- A fitted recipe: everything needed to predict the targets of new music.
local Source = require("affetto.pipeline.source")
local array = require("affetto.data.array")
local assessment = require("affetto.pipeline.assessment")
local audio_properties = require("affetto.pipeline.audio_properties")
local audio_validation = require("affetto.pipeline.audio_validation")
local executor = require("affetto.pipeline.executor")
local inputs = require("affetto.pipeline.inputs")
local list = require("affetto.util.list")
local options = require("affetto.util.options")
local prediction = require("affetto.model.prediction")
local serialisation = require("affetto.model.serialisation")
local target_specs = require("affetto.targets.specs")
local targets = require("affetto.targets")
local text = require("affetto.util.text")

--- A model's metadata. Only `recipe` and `input` are set unless it was trained on a dataset.
---@class affetto.ModelInfo
---@field recipe string the name of the recipe
---@field input affetto.Kind the kind of input that the first step takes
---@field ratings affetto.Rating[]? the targets that it predicts
---@field timeline {rate: number}? for time-varying targets, the rated times per second
---@field features string[]? the columns of the dataset's table that it takes as inputs
---@field dataset {name: string, tracks: integer, credit: string?}? the training set's name, track count and citation
---@field digests string? the concatenated digests of the training audio, which is excluded from tests
---@field fingerprints affetto.Array? the concatenated compact fingerprints of that audio; nil in format 1
---@field means number[]? the training mean of each target
---@field ranges ({min: number, max: number}|false)[]? the training range of each target; false if it has no values
---@field hears_future boolean? for time-varying targets, whether the model is non-causal
---@field diagnostics affetto.Diagnostics? the statistics of the training tracks behind `unusual` and explanations; nil in format 1
---@field seed integer? the random seed of training
---@field chosen table<string, any>[]? for each target, the selected values of the tuned settings

--- A fitted recipe, as af.train, af.load and af.shipped return it.
---@class affetto.Model
---@field output affetto.Fitted the last step
---@field info affetto.ModelInfo its targets, training set and other metadata
local Model = { __name = "affetto.Model" }
Model.__index = Model

---@param output affetto.Fitted
---@param info affetto.ModelInfo
---@return affetto.Model
function Model.new(output, info)
  return setmetatable({ output = output, info = info }, Model)
end

--- Returns a stand-in for the model's recipe, with only the fields that a result reads.
---@return affetto.Recipe
function Model:as_recipe()
  ---@type any
  local recipe = {
    name = self.info.recipe,
    input = { kind = self.info.input },
    nodes = self:list_steps(),
    tunes = {},
    hears_future = function()
      return self.info.hears_future ~= false
    end,
  }
  return recipe
end

--- Returns the indices of the unseen tracks: those whose music is not in the training set.
---@param digests string[] the digest of each track's input
---@param music_ids integer[] by track; equal for duplicates and for versions of one piece
---@param is_training_music affetto.Array? by track, 1 if its audio matches a training track's
---@return integer[]
function Model:unheard(digests, music_ids, is_training_music)
  local is_training_digest = {}
  for digest in (self.info.digests or ""):gmatch(("%x"):rep(32)) do
    is_training_digest[digest] = true
  end
  local is_training_id = {}
  for track_index, digest in ipairs(digests) do
    local audio_matches = is_training_music and is_training_music[track_index] == 1
    if is_training_digest[digest] or audio_matches then
      is_training_id[music_ids[track_index]] = true
    end
  end
  return list.filter(list.range(#digests), function(track_index)
    return not is_training_id[music_ids[track_index]]
  end)
end

--- The fitted steps in topological order: each follows its inputs.
---@return affetto.Fitted[]
function Model:list_steps()
  local fitted_steps, is_visited = {}, {}
  local function visit_step(fitted)
    if fitted.step and not is_visited[fitted] then
      is_visited[fitted] = true
      for _, input in ipairs(fitted.inputs) do
        visit_step(input)
      end
      table.insert(fitted_steps, fitted)
    end
  end
  visit_step(self.output)
  return fitted_steps
end

--- Returns the learned parameters of a step.
---@param name string? the step's name; by default, the first step that learns
---@return table
function Model:state(name)
  for _, fitted in ipairs(self:list_steps()) do
    if fitted.state and (name == nil or fitted.step.definition.name == name) then
      fitted.state_key = nil -- The caller may modify the state.
      return fitted.state
    end
  end
  local suffix = name and " called " .. text.format_value(name) or ""
  error("this model has no learned step" .. suffix, 2)
end

--- Returns the model with a single member of its last step's ensemble of networks.
---@param index integer from 1 to that step's setting `networks`
---@return affetto.Model
function Model:member(index)
  local output = self.output
  local network_count = output.step.definition.simulate and output.step.settings.networks or 0
  if math.type(index) ~= "integer" or index < 1 or index > network_count then
    local message = "there is no network %s: this model has %d"
    error(message:format(text.format_value(index), network_count), 2)
  end
  local state = {}
  for field, value in pairs(output.state) do
    state[field] = value
  end
  state.weights = state.weights:take({ index })
  local member = { step = output.step:but("networks", 1), state = state, inputs = output.inputs }
  return Model.new(member, self.info)
end

--- Builds the model's graph on a source, and returns the output node.
---@param source affetto.Source
---@param output_step affetto.Fitted? the step whose node is returned; by default, the last
---@return affetto.GraphNode
function Model:connect(source, output_step)
  if self.info.input ~= "audio" then
    source.root.names = source.root.names or self.info.features
  end
  local nodes = {}
  for _, fitted in ipairs(self:list_steps()) do
    local parents = list.map(fitted.inputs, function(input)
      return nodes[input] or source.root
    end)
    nodes[fitted] = fitted.step:connect(parents, fitted.state, fitted.state_key)
  end
  return nodes[output_step or self.output] or source.root
end

---@class affetto.ApplyOptions
---@field rate number? for an array, its rows or samples per second

local APPLY_OPTIONS = { rate = options.number(nil, 1e-9) }

--- Returns the last step's output: a series for a file or for samples, and a matrix for a matrix.
--- If the output is one vector per track, a list of inputs gives a matrix with a row for each.
---@param input affetto.Input a file, an array or a series, or a list of them
---@param apply_options affetto.ApplyOptions?
---@return any
function Model:apply(input, apply_options)
  local rate = options.check("apply", apply_options, APPLY_OPTIONS).rate
  local source = inputs.make_source(input, self.info.input, rate)
  return inputs.convert_result(self:connect(source), input)
end

--- Opens a stream, which takes the input in blocks and returns the rows that `apply` gives for all
--- of it. Raises if a prediction is not causal, or if a step needs the whole input.
---@param stream_options affetto.StreamOptions
---@return affetto.Stream
function Model:stream(stream_options)
  return require("affetto.model.streaming").open(self, stream_options)
end

--- Opens a stream of audio that gives what `affetto listen` prints: a prediction twice per second,
--- none in silence, and a fresh state after it. Raises unless the model is causal.
---@param stream_options affetto.StreamOptions
---@return affetto.Listener
function Model:listen(stream_options)
  return require("affetto.model.listener").open(self, stream_options)
end

--- Raises unless the model can predict its targets from audio files alone.
function Model:check_rates_audio()
  if not self.info.ratings then
    error("this model was not trained on a dataset's ratings: use apply", 0)
  elseif self.info.features then
    local message = "this model takes a table's own features (%s), which audio alone cannot give:"
      .. " supply them with --feature-file"
    error(message:format(text.sanitise(text.format_list(self.info.features))), 0)
  end
end

--- Predicts the targets of audio files. A file that fails has an error message and no prediction.
---@param paths string[] the audio files
---@param explain boolean? whether to compute `reasons` and `why`
---@return table<integer, affetto.Prediction> predictions, table<integer, string> messages both by index in `paths`
function Model:rate_files(paths, explain)
  self:check_rates_audio()
  return self:rate_source(Source.from_files(paths), explain, {})
end

--- Like `rate_files`, and computes `extra_nodes` from the same decoding.
---@param source affetto.Source of audio files
---@param explain boolean?
---@param extra_nodes affetto.GraphNode[]
---@return table<integer, affetto.Prediction> predictions, table<integer, string> messages
function Model:rate_source(source, explain, extra_nodes)
  source.caches_predictions = true
  audio_validation.check_durations(source)
  local output = self:connect(source)
  local peaks = audio_validation.connect_peaks(source)
  local has_audio_profile = self.info.diagnostics and self.info.diagnostics.audio
  local property_node = has_audio_profile and audio_properties.connect(source) or nil
  local nodes = list.extend({ output, peaks, property_node }, assessment.list_inputs(output))
  executor.run(list.extend(nodes, extra_nodes), source.items)
  audio_validation.check_silence(peaks)
  return prediction.build_all(self.info, output, property_node, explain)
end

---@class affetto.PredictOptions
---@field feature_file string? for a model of the user's own features, the file that has them

local PREDICT_OPTIONS = { feature_file = options.of_type(nil, "string") }

--- Raises unless `paths` is a list of strings.
---@param paths any
local function check_paths(paths)
  local is_list = type(paths) == "table" and getmetatable(paths) == nil
  for _, path in ipairs(is_list and paths or { paths or false }) do
    if type(path) ~= "string" then
      local message = "predict takes the paths of audio files, not %s: for an array or a series,"
        .. " use model:apply, as in model:apply(samples, { rate = 44100 })"
      error(
        message:format(array.is_array(path) and "an array" or text.format_value(path or nil)),
        0
      )
    end
  end
end

--- Returns a file's predictions by target name, or a list of such tables for a list of files. A
--- Gaussian process adds NAME_low, NAME_high, NAME_why, `unusual` and, if that is true,
--- `unusual_reason`. A model of the five basic emotions adds `mood`. A time-varying prediction is
--- a vector, and `time` has its times in seconds. A classifier gives the class as NAME, and each
--- class's probability as NAME_p_CLASS. Raises if any file fails.
---@param paths string|string[]|nil an audio file, or a list of them; nil for every track of `feature_file`
---@param predict_options affetto.PredictOptions?
---@return table
function Model:predict(paths, predict_options)
  if type(paths) == "string" then
    return self:predict({ paths }, predict_options)[1]
  end
  local feature_path = options.check("predict", predict_options, PREDICT_OPTIONS).feature_file
  if paths or not feature_path then
    check_paths(paths)
  end
  local predictions, messages
  if feature_path then
    local feature_inputs = require("affetto.model.feature_inputs")
    local features = feature_inputs.read(self.info, feature_path, paths)
    paths = features.labels
    predictions, messages = feature_inputs.predict(self, features, paths, true)
  else
    predictions, messages = self:rate_files(assert(paths), true)
  end
  local lines = {}
  for track_index in ipairs(assert(paths)) do
    if messages[track_index] then
      table.insert(lines, messages[track_index])
    end
  end
  if #lines > 0 then
    error(table.concat(lines, "\n"), 0)
  end
  local to_named = prediction.get_format(self.info).to_named
  return list.map(predictions, function(predicted)
    return to_named(predicted, self.info.ratings)
  end)
end

--- Saves the model atomically: the file is written completely or not at all.
---@param path string the file to create or replace
function Model:save(path)
  serialisation.write(path, self:list_steps(), self.info)
end

---@return string
function Model:__tostring()
  local info = self.info
  local lines = { "model: " .. info.recipe }
  if info.dataset then
    lines[1] = ("%s, trained on %s of %s%s"):format(
      lines[1],
      text.format_count(info.dataset.tracks, "track"),
      info.dataset.name,
      targets.get_type(info.timeline, info.ratings).terms.title_suffix
    )
    list.extend(lines, target_specs.describe(info.ratings))
    if info.dataset.credit then
      table.insert(lines, info.dataset.credit)
    end
  end
  for _, fitted in ipairs(self:list_steps()) do
    table.insert(lines, "  " .. tostring(fitted.step))
  end
  return table.concat(list.map(lines, text.sanitise), "\n")
end

return Model
