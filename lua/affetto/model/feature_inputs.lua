--- Supplies a model that was trained on the user's own features with those of new tracks.
local Source = require("affetto.pipeline.source")
local assessment = require("affetto.pipeline.assessment")
local executor = require("affetto.pipeline.executor")
local feature_file = require("affetto.io.feature_file")
local feature_matching = require("affetto.io.feature_matching")
local files = require("affetto.io.files")
local list = require("affetto.util.list")
local prediction = require("affetto.model.prediction")
local text = require("affetto.util.text")

local feature_inputs = {}

--- The tracks to predict.
---@class affetto.FeatureInputs
---@field labels string[] the requested files; or else each track's key, or its row number
---@field paths string[] the files that were read
---@field series_by_label table<string, affetto.Series>

---@param file affetto.FeatureFile
---@return string[]
local function list_entry_labels(file)
  local first_keys = list.pluck(list.pluck(file.entries, "keys"), 1)
  local key_index = #list.deduplicate(first_keys) < #first_keys and #file.key_columns or 1
  local location_by_label = {}
  return list.map(file.entries, function(entry, index)
    local label = entry.keys[key_index] or tostring(index)
    if location_by_label[label] then
      local message = "a second row for %s, after %s"
      local first_location = text.sanitise(location_by_label[label])
      files.raise_error(entry.location, message:format(text.format_value(label), first_location))
    end
    location_by_label[label] = entry.location
    return label
  end)
end

--- Reads the model's features, by name. Raises unless each of `audio_paths` has them.
---@param info affetto.ModelInfo
---@param path string a feature file
---@param audio_paths string[]? by default, all the tracks in the feature file
---@return affetto.FeatureInputs
function feature_inputs.read(info, path, audio_paths)
  if not (info.ratings and info.features) then
    files.raise_error(
      path,
      "this model was not trained on your own features, so it takes no feature file"
    )
  elseif info.input == "audio" and not audio_paths then
    error("this model takes audio as well as features: name the audio files too", 0)
  end
  local file = feature_file.read(path, { names = info.features, has_all_columns = true })
  local entries = file.entries
  if audio_paths then
    entries = feature_matching.find_entries(
      file,
      list.map(audio_paths, function(audio_path)
        return { id = audio_path, name = audio_path, path = audio_path, columns = {} }
      end)
    )
  end
  local labels, series_by_label = audio_paths or list_entry_labels(file), {}
  for index, series in
    ipairs(feature_matching.extract_features(file, entries, info.timeline ~= nil))
  do
    series_by_label[labels[index]] = series
  end
  return { labels = labels, paths = file.paths, series_by_label = series_by_label }
end

--- As Model:rate_files, for some of the tracks of `inputs`.
---@param model affetto.Model
---@param inputs affetto.FeatureInputs
---@param labels string[]
---@param explain boolean?
---@return table<integer, affetto.Prediction> predictions, table<integer, string> messages
function feature_inputs.predict(model, inputs, labels, explain)
  local info, series = model.info, list.take(inputs.series_by_label, labels)
  local columns = { names = assert(info.features), series = series }
  if info.input == "audio" then
    local source = Source.from_files(labels)
    source.columns = columns
    return model:rate_source(source, explain, {})
  end
  local source = Source.from_series(series, info.input)
  source.columns, source.labels = columns, list.map(labels, text.sanitise)
  source.caches_predictions = true
  source.tracks, source.target_columns =
    list.map(labels, function(label)
      return { id = label, columns = {} }
    end), {}
  local output = model:connect(source)
  executor.run(list.concat({ output }, assessment.list_inputs(output)), source.items)
  return prediction.build_all(info, output, nil, explain)
end

return feature_inputs
