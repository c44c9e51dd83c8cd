--- From audio to scores or predictions, through the command. The peers of the default recipes only
--- extract descriptors.
local fixtures = require("bench.fixtures")
local json = require("affetto.io.json")
local list = require("affetto.util.list")
local lower_bounds = require("bench.lower_bounds")

---@param inputs table
---@return number, string
local function time_decoding(inputs)
  return lower_bounds.time_decoding(inputs, inputs.paths)
end

---@param name string
---@param input_key string
---@param extra_arguments string[]
---@return bench.Job
local function make_evaluation_job(name, input_key, extra_arguments)
  return {
    name = name,
    make_arguments = function(inputs)
      return list.extend({ "evaluate", inputs[input_key], "--format=json" }, extra_arguments)
    end,
    parse_summary = function(output)
      return assert(json.decode(output)).mean.r
    end,
    time_lower_bound = time_decoding,
  }
end

--- Synthetic ratings at 2 Hz.
---@param paths string[]
---@return string
local function write_time_varying_dataset(paths)
  local rows = {}
  for track_index, path in ipairs(paths) do
    for row, values in ipairs(fixtures.draw_normal(40, 2, track_index):totable()) do
      rows[#rows + 1] = list.extend({ path, row / 2 }, values)
    end
  end
  return fixtures.write_table("timeline.csv", { "file", "time", "arousal", "valence" }, rows)
end

--- Synthetic ratings of alternate tracks, in two tables that share one of their two targets.
---@param paths string[]
---@return string[]
local function write_corpora(paths)
  return list.map({ "valence", "tension" }, function(target, corpus_index)
    local ratings, rows = fixtures.draw_normal(#paths, 2, corpus_index):totable(), {}
    for track_index = corpus_index, #paths, 2 do
      rows[#rows + 1] = list.extend({ paths[track_index] }, ratings[track_index])
    end
    return fixtures.write_table(target .. ".csv", { "file", "arousal", target }, rows)
  end)
end

--- Synthetic labels of four classes.
---@param paths string[]
---@return string
local function write_classes(paths)
  local rows = list.map(paths, function(path, track_index)
    return { path, "class " .. track_index % 4 }
  end)
  return fixtures.write_table("classes.csv", { "file", "label" }, rows)
end

---@type bench.Job
local pooled_job = list.merge(make_evaluation_job("default_pooled", "corpora", {}), {
  make_arguments = function(inputs)
    return list.concat({ "evaluate", "--format=json" }, inputs.corpora)
  end,
  parse_summary = function(output)
    return assert(json.decode(output)).corpora[1].mean.r
  end,
})

local jobs = {
  make_evaluation_job("default", "dataset", {}),
  pooled_job,
  make_evaluation_job("default_time_varying", "timeline", { "--timeline" }),
  list.merge(make_evaluation_job("default_classifier", "classes", {}), {
    parse_summary = function(output)
      return assert(json.decode(output)).mean.macro_f1
    end,
  }),
  {
    name = "explain",
    make_arguments = function(inputs)
      return { "explain", inputs.dataset }
    end,
    time_lower_bound = time_decoding,
  },
  {
    name = "predict_directory",
    make_arguments = function(inputs)
      return list.concat({ "predict", "--format=csv" }, inputs.paths)
    end,
    time_lower_bound = time_decoding,
  },
}
for _, job in ipairs(jobs) do
  job.peer_job = "default"
end
for _, coder in ipairs({ "autoencoder", "rbm", "kmeans", "lasso", "kernel-lasso" }) do
  local paper_protocol = { "--recipe", coder, "--group=none", "--transductive" }
  jobs[#jobs + 1] = make_evaluation_job(coder:gsub("-", "_"), "dataset", paper_protocol)
end

---@type bench.Suite
return {
  make_inputs = function(size)
    local paths = fixtures.list_tracks(40 * size)
    return {
      label = #paths .. " tracks",
      paths = paths,
      dataset = fixtures.write_dataset(#paths),
      classes = write_classes(paths),
      corpora = write_corpora(paths),
      timeline = write_time_varying_dataset(paths),
    }
  end,
  jobs = jobs,
}
