local console = require("affetto.io.console")
local errors = require("affetto.util.errors")
local file_batches = require("affetto.cli.file_batches")
local files = require("affetto.io.files")
local list = require("affetto.util.list")
local load_model = require("affetto.model.load")
local output_records = require("affetto.cli.output_records")
local outputs = require("affetto.cli.outputs")
local prediction_text = require("affetto.report.prediction_text")
local shipped = require("affetto.model.shipped")
local shipped_timeline = require("affetto.model.shipped_timeline")
local text = require("affetto.util.text")

local command = { summary = "Predict the emotion ratings of audio files." }

local FORMAT_BY_EXTENSION = { csv = "csv", json = "json", txt = "table" }
--- Raised to abandon the output file when no input has a prediction.
local NOTHING_TO_WRITE = {}

---@param parser table
function command.declare(parser)
  parser:argument("audio", "Audio files, or directories to search recursively."):args("*")
  parser:action(function(arguments)
    if #arguments.audio == 0 and not arguments.feature_file then
      parser:error("missing argument 'audio'")
    end
  end)
  parser
    :option("--model", "A model from affetto train (default: the shipped, pretrained models).")
    :argname("FILE")
  parser
    :option("--feature-file", "For a model of your own features, a file that has them.")
    :argname("FILE.csv|FILE.npy")
  parser:flag("--timeline", "Predict time-varying ratings.")
  parser
    :flag("--causal", "Like --timeline, with the shipped causal model that affetto listen uses.")
    :action(function(arguments)
      arguments.causal, arguments.timeline = true, true
    end)
  parser:flag(
    "--explain",
    "Name the measured properties behind each prediction (always on for JSON, and for a table of one file)."
  )
  parser
    :option("--recipe", "The recipe that defines the model's custom Lua steps.")
    :argname("FILE.lua")
  parser
    :option("-o --output", "Write to this file, in the format of its extension.")
    :argname("FILE")
  outputs.declare_report(parser)
  outputs.declare_formats(parser, {})
end

--- Without --model, a track's report shows both the static and the time-varying shipped model. The
--- latter contains the former, whose file is read once.
---@param arguments table
---@return affetto.Model model
---@return fun(): affetto.Model? open_other_model
local function open_shipped_models(arguments)
  if arguments.causal then
    return shipped({ causal = true }), shipped
  end
  local static_model = shipped()
  if arguments.timeline then
    return shipped_timeline.load(static_model), function()
      return static_model
    end
  end
  return static_model, function()
    return shipped_timeline.load(static_model)
  end
end

---@param arguments table
---@return affetto.Model model
---@return fun(): affetto.Model? open_other_model for a track's report
local function open_models(arguments)
  if arguments.causal and arguments.model then
    error("--causal selects a shipped model: with --model, use --timeline", 0)
  elseif not arguments.model then
    if arguments.recipe then
      error("--recipe requires --model: train a model with that recipe first", 0)
    end
    return open_shipped_models(arguments)
  end
  local model = load_model(
    arguments.model,
    arguments.recipe and require("affetto.recipes").resolve(arguments.recipe)
  )
  if not model.info.ratings then
    files.raise_error(arguments.model, "this model does not predict ratings from audio")
  elseif arguments.timeline and not model.info.timeline then
    files.raise_error(
      arguments.model,
      "this model predicts static ratings: train one with --timeline"
    )
  elseif model.info.timeline and not arguments.timeline then
    files.raise_error(arguments.model, "this model predicts time-varying ratings: add --timeline")
  end
  if not arguments.feature_file then
    errors.call_with_context(text.sanitise(arguments.model), model.check_rates_audio, model)
  end
  return model, function() end
end

--- Reads --feature-file, for the audio files or, without any, for all its tracks.
---@param arguments table
---@param model affetto.Model
---@return affetto.FeatureInputs
---@return fun(paths: string[], explain: boolean?): table, table predict_batch
local function open_feature_file(arguments, model)
  local feature_inputs = require("affetto.model.feature_inputs")
  local audio_paths = #arguments.audio > 0 and require("affetto.audio").find(arguments.audio) or nil
  local features = feature_inputs.read(model.info, arguments.feature_file, audio_paths)
  if not audio_paths and outputs.is_page_requested(arguments) then
    error("--report and --export need audio: name the audio files too", 0)
  end
  return features,
    function(paths, explain)
      return feature_inputs.predict(model, features, paths, explain)
    end
end

---@param path string
---@param output affetto.ModelOutput of the requested model
---@param other_model affetto.Model? a second model to show
---@param page_directory string
---@return affetto.Report
local function make_track_page(path, output, other_model, page_directory)
  local model_outputs = { output }
  if other_model then
    local prediction = other_model:rate_files({ path }, true)[1]
    if prediction then
      table.insert(model_outputs, { info = other_model.info, prediction = prediction })
    end
  end
  return require("affetto.report.track_page").make_page(path, model_outputs, page_directory)
end

---@param arguments table
---@param model affetto.Model
---@param file_count integer
---@return affetto.Output[]
local function list_page_outputs(arguments, model, file_count)
  if file_count ~= 1 then
    return outputs.list_page_outputs(arguments, { "predictions" }, { "map" })
  end
  local table_names, figure_names = {}, {}
  if arguments.timeline or not arguments.model then
    table_names, figure_names = { "curves" }, { "curves", "plane" }
  end
  if not arguments.timeline or not arguments.model then
    -- There is a profile for each scale, and so at most one for each target.
    local profile_names = text.make_numbered_names("profile", #model.info.ratings)
    list.extend(table_names, profile_names)
    list.extend(figure_names, profile_names)
  end
  return outputs.list_page_outputs(arguments, table_names, figure_names)
end

--- Runs `write_results` with the results redirected to `path`, which is replaced atomically. If there
--- are none, an earlier file is left as it was.
---@param path string
---@param write_results fun(): boolean returns whether it wrote any
local function redirect_results(path, write_results)
  local ok, message = errors.try(files.write, path, function(file)
    local _redirected <close> = console.redirect(file)
    if not write_results() then
      error(NOTHING_TO_WRITE)
    end
  end)
  if ok then
    output_records.save(path, "predict")
  elseif message ~= NOTHING_TO_WRITE then
    error(message, 0)
  end
end

---@param arguments table
---@return integer? status
function command.run(arguments)
  if arguments.output and arguments.receipt then
    error("shards cannot write one file: leave out -o, and redirect the output", 0)
  end
  local format = outputs.choose_format(arguments, FORMAT_BY_EXTENSION)
  local model, open_other_model = open_models(arguments)
  local has_page = outputs.is_page_requested(arguments)
  local explain, layout, inputs, is_track_page, track_prediction
  local entries, page_errors = {}, {}

  local function collect_for_page(paths, predictions, error_messages)
    local collection_page = require("affetto.report.collection_page")
    for index, path in ipairs(paths) do
      if error_messages[index] then
        table.insert(page_errors, error_messages[index])
      end
      if predictions[index] then
        table.insert(entries, collection_page.make_entry(model.info, path, predictions[index]))
      end
    end
    if is_track_page then
      track_prediction = predictions[1]
    end
  end

  local features, predict_batch =
    nil, function(paths, explains)
      return model:rate_files(paths, explains)
    end
  if arguments.feature_file then
    features, predict_batch = open_feature_file(arguments, model)
  end

  local has_results = false
  local job = {
    label = "Predicting",
    format = format,
    items = features and #arguments.audio == 0 and features.labels or nil,
    prepare = function(paths)
      inputs = list.concat(outputs.list_inputs(arguments), paths, features and features.paths)
      local planned = list_page_outputs(arguments, model, #paths)
      if arguments.output then
        table.insert(planned, { path = arguments.output, kind = "predict" })
      end
      outputs.check(arguments, inputs, planned)
      explain = arguments.explain or format == "json" or (format == "table" and #paths == 1)
      layout = prediction_text.make_layout(format, model.info, paths, explain)
      is_track_page = has_page and #paths == 1
    end,
    process_batch = function(paths)
      local predictions, error_messages = predict_batch(paths, explain or is_track_page)
      if has_page then
        collect_for_page(paths, predictions, error_messages)
      end
      return predictions, error_messages
    end,
    format_header = function(prediction)
      return layout.format_header(prediction)
    end,
    write_result = function(path, prediction)
      has_results = true
      console.write(layout.format_rows(path, prediction))
    end,
    format_footer = function()
      return layout.footer
    end,
  }
  local status
  local function write_results()
    status = file_batches.run_job(arguments.audio, job)
    return has_results
  end
  if arguments.output then
    redirect_results(arguments.output, write_results)
  else
    write_results()
  end
  if #entries > 0 then
    local page_directory = files.split_path(arguments.report or ".")
    local page
    if is_track_page then
      local output = { info = model.info, prediction = track_prediction }
      page = make_track_page(entries[1].path, output, open_other_model(), page_directory)
    else
      page = require("affetto.report.collection_page").make_page(
        model.info,
        entries,
        page_errors,
        page_directory
      )
    end
    outputs.write_page(arguments, page, inputs)
  end
  return status
end

return command
