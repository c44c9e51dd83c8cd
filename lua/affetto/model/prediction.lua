--- Converts a model's output into the predictions that users receive, for each target type.
local Series = require("affetto.data.series")
local array = require("affetto.data.array")
local assessment = require("affetto.pipeline.assessment")
local audio_content = require("affetto.model.audio_content")
local audio_properties = require("affetto.pipeline.audio_properties")
local classes = require("affetto.targets.classes")
local cue_selection = require("affetto.model.cue_selection")
local list = require("affetto.util.list")
local mood = require("affetto.model.mood")
local target_specs = require("affetto.targets.specs")
local targets = require("affetto.targets")

local prediction = {}

--- A model's prediction for one file. Vectors and lists have one element per target.
---@class affetto.Prediction
---@field values affetto.Array a vector; for time-varying targets, times x targets
---@field times affetto.Array? in seconds, for time-varying targets
---@field low affetto.Array? the lower bound of the 90% prediction interval for the mean over raters
---@field high affetto.Array? its upper bound
---@field class string? for a classifier, the most probable class; `values` has the probabilities
---@field mood affetto.Mood? for a model of the five basic emotions
---@field unusual boolean? whether the audio is out of distribution: unlike the training music
---@field unusual_reason affetto.UnusualReason? why, if it is; format 1 models give none
---@field audio affetto.AudioInfo? the file's duration and tags
---@field reasons affetto.Reason[][]? the feature categories that contribute most, each with its cue
---@field why string[]? `reasons` as text

---@class affetto.PredictionFormat
---@field build fun(info: affetto.ModelInfo, output: affetto.GraphNode, track_index: integer, properties: affetto.AudioProperties?, assessed: affetto.Assessment?): affetto.Prediction from the model's computed output
---@field to_named fun(predicted: affetto.Prediction, specs: affetto.Rating[]): table the form that Model:predict returns

--- By the name of the target type.
---@type table<string, affetto.PredictionFormat>
local FORMATS = {}

--- Sets `unusual` and `unusual_reason`, unless the model can tell neither.
---@param predicted affetto.Prediction
---@param info affetto.ModelInfo
---@param properties affetto.AudioProperties?
---@param is_outlier boolean? the learner's own flag, if it has one
local function flag_unusual(predicted, info, properties, is_outlier)
  if properties then
    predicted.unusual_reason =
      audio_content.find_mismatch(assert(info.diagnostics.audio), properties)
  end
  if predicted.unusual_reason then
    predicted.unusual = true
  elseif is_outlier then
    predicted.unusual = true
    predicted.unusual_reason = info.diagnostics and "outlier"
  elseif properties or is_outlier == false then
    predicted.unusual = false
  end
end

---@param info affetto.ModelInfo
---@param assessed affetto.Assessment of one track, with its reasons
---@param track_index integer
---@param properties affetto.AudioProperties?
---@return affetto.Reason[][] by target
local function select_reasons(info, assessed, track_index, properties)
  local cues = info.diagnostics and info.diagnostics.cues or {}
  return list.map(assessed.reasons[1], function(reasons, target_index)
    local features = assessed.inputs[target_index].values[track_index].values[1]
    return cue_selection.select_reasons(reasons, cues[target_index] or {}, properties, features)
  end)
end

FORMATS.static = {
  build = function(info, output, track_index, properties, assessed)
    local rows = { output.values[track_index].values }
    if assessed then
      list.extend(rows, { assessed.low, assessed.high })
    end
    local clipped = target_specs.clip(array.stack(rows), info.ratings)
    local predicted = { values = clipped[1] }
    predicted.mood = mood.classify(info.ratings, predicted.values, info.ranges)
    flag_unusual(predicted, info, properties, assessed and assessed.unusual[1] == 1)
    if assessed then
      predicted.low, predicted.high = clipped[2], clipped[3]
      if assessed.reasons then
        predicted.reasons = select_reasons(info, assessed, track_index, properties)
        predicted.why = list.map(predicted.reasons, assessment.format_reasons)
      end
    end
    return predicted
  end,

  to_named = function(predicted, specs)
    local target_names = list.pluck(specs, "name")
    local named = {
      mood = predicted.mood,
      unusual = predicted.unusual,
      unusual_reason = predicted.unusual_reason,
    }
    for _, field in ipairs({ "low", "high", "why" }) do
      for index, name in ipairs(target_names) do
        named[name .. "_" .. field] = predicted[field] and predicted[field][index]
      end
    end
    -- The values come last, because a target's own name may end in one of the suffixes.
    for index, name in ipairs(target_names) do
      named[name] = predicted.values[index]
    end
    return named
  end,
}

FORMATS.categorical = {
  build = function(info, output, track_index, properties, assessed)
    local predicted = FORMATS.static.build(info, output, track_index, properties, assessed)
    predicted.low, predicted.high = nil, nil -- They bound the learner's scores, not probabilities.
    predicted.class = classes.get_predicted_name(predicted.values, info.ratings)
    return predicted
  end,

  to_named = function(predicted, specs)
    local named = { unusual = predicted.unusual, unusual_reason = predicted.unusual_reason }
    named[specs[1].target .. "_why"] = predicted.why and predicted.why[predicted.values:argmax()]
    named[specs[1].target] = predicted.class
    for index, spec in ipairs(specs) do
      named[spec.name] = predicted.values[index]
    end
    return named
  end,
}

--- Resamples a prediction to the rate of the training targets, from its start to the audio's end.
---@param series affetto.Series
---@param rate number rows per second
---@param duration_seconds number
---@return affetto.Series
local function resample_prediction(series, rate, duration_seconds)
  local first_row = math.max(0, math.ceil(series.start * rate - 1e-6))
  local times = array.range(first_row, math.max(first_row, duration_seconds * rate)) / rate
  return Series.new(series:at(times), rate, times[1])
end

FORMATS.time_varying = {
  build = function(info, output, track_index, properties)
    local audio_info, row_times =
      output.source.info[track_index], output.values[track_index]:times()
    local duration_seconds = audio_info and audio_info.seconds or row_times[#row_times]
    local series =
      resample_prediction(output.values[track_index], info.timeline.rate, duration_seconds)
    local predicted =
      { values = target_specs.clip(series.values, info.ratings), times = series:times() }
    flag_unusual(predicted, info, properties)
    return predicted
  end,

  to_named = function(predicted, specs)
    local target_names = list.pluck(specs, "name")
    local named = {
      time = predicted.times,
      unusual = predicted.unusual,
      unusual_reason = predicted.unusual_reason,
    }
    for index, name in ipairs(target_names) do
      named[name] = predicted.values:column(index)
    end
    return named
  end,
}

---@param info affetto.ModelInfo
---@return affetto.PredictionFormat
function prediction.get_format(info)
  return FORMATS[targets.get_type(info.timeline, info.ratings).name]
end

--- The predictions of the tracks that have not failed, and the error messages of the others.
---@param info affetto.ModelInfo
---@param output affetto.GraphNode computed for all the tracks
---@param property_node affetto.GraphNode? likewise, their audio properties
---@param explain boolean?
---@return table<integer, affetto.Prediction> predictions, table<integer, string> messages
function prediction.build_all(info, output, property_node, explain)
  local source, build_prediction = output.source, prediction.get_format(info).build
  local predictions, messages = {}, {}
  local track_indices = list.filter(source.items, function(track_index)
    messages[track_index] = source:describe_failure(track_index)
    return not messages[track_index]
  end)
  local assessments = assessment.assess_tracks(output, track_indices, explain)
  for _, track_index in ipairs(track_indices) do
    local properties = property_node and audio_properties.read(property_node, track_index)
    predictions[track_index] =
      build_prediction(info, output, track_index, properties, assessments[track_index])
    predictions[track_index].audio = source.info[track_index]
  end
  return predictions, messages
end

return prediction
