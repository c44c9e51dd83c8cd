--- The command on libraries and long files: start-up, both cores against one, reruns and reports.
local fixtures = require("bench.fixtures")
local list = require("affetto.util.list")
local lower_bounds = require("bench.lower_bounds")
local measure = require("bench.measure")

---@param arguments string[]
---@param input_key string the input that holds a path or a list of paths
---@return fun(inputs: table): string[]
local function bind_arguments(arguments, input_key)
  return function(inputs)
    local paths = type(inputs[input_key]) == "table" and inputs[input_key] or { inputs[input_key] }
    local combined = list.extend(list.extend({}, arguments), paths)
    return list.map(combined, function(argument)
      return argument == "REPORT_PATH" and fixtures.get_path("report.html") or argument
    end)
  end
end

--- A job whose reference is the same command with --jobs=1.
---@param name string
---@param arguments string[]
---@param input_key string
---@return bench.Job
local function make_scaling_job(name, arguments, input_key)
  local command = bind_arguments(list.extend(arguments, { "--format=csv" }), input_key)
  return {
    name = name,
    make_arguments = command,
    time_reference = function(inputs)
      local single_core = measure.time_command(list.extend(command(inputs), { "--jobs=1" }), {})
      return { seconds = single_core.seconds, peer = "itself on one core" }
    end,
  }
end

---@type bench.Suite
return {
  make_inputs = function(size)
    local paths = fixtures.list_tracks(10 * size)
    return {
      label = ("%d files; %d min"):format(#paths, size),
      paths = paths,
      recording = fixtures.write_recording(size),
      dataset = fixtures.write_dataset(40 * size),
    }
  end,
  jobs = {
    {
      name = "start_up",
      make_arguments = function()
        return { "--version" }
      end,
    },
    {
      name = "predict_one_file",
      make_arguments = bind_arguments({ "predict" }, "recording"),
      time_lower_bound = function(inputs)
        return lower_bounds.time_decoding(inputs, { inputs.recording })
      end,
    },
    make_scaling_job("predict_one_file", { "predict" }, "recording"),
    make_scaling_job("predict_files", { "predict" }, "paths"),
    make_scaling_job("predict_timelines", { "predict", "--timeline" }, "paths"),
    make_scaling_job("features_of_files", { "features", "--set=psychoacoustic" }, "paths"),
    {
      name = "predict_again",
      has_warm_cache = true,
      make_arguments = bind_arguments({ "predict", "--format=csv" }, "paths"),
    },
    {
      name = "features_again",
      has_warm_cache = true,
      make_arguments = bind_arguments({ "features", "--set=mel", "--format=csv" }, "paths"),
    },
    {
      name = "evaluate_again",
      has_warm_cache = true,
      make_arguments = bind_arguments({ "evaluate" }, "dataset"),
    },
    {
      name = "report_on_a_file",
      has_warm_cache = true,
      make_arguments = bind_arguments(
        { "predict", "--timeline", "--report", "REPORT_PATH" },
        "recording"
      ),
    },
    {
      name = "report_on_a_study",
      has_warm_cache = true,
      make_arguments = bind_arguments({ "evaluate", "--report", "REPORT_PATH" }, "dataset"),
    },
  },
}
