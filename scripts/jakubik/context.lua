--- State shared by the experiments: the corpus, pooled codes (saved to disk, so that a rerun can
--- resume), the paper's evaluation protocol and the report writer.
local Experiment = require("affetto.evaluation.experiment")
local GraphNode = require("affetto.pipeline.graph_node")
local ReportWriter = require("report_writer")
local Series = require("affetto.data.series")
local af = require("affetto")
local audio_validation = require("affetto.pipeline.audio_validation")
local config = require("affetto.config")
local errors = require("affetto.util.errors")
local executor = require("affetto.pipeline.executor")
local files = require("affetto.io.files")
local fingerprints = require("affetto.pipeline.fingerprints")
local list = require("affetto.util.list")
local options = require("affetto.util.options")
local progress = require("affetto.util.progress")
local safetensors = require("affetto.io.safetensors")
local step = require("affetto.pipeline.step")
local text = require("affetto.util.text")

---@type affetto.FileFormat
local CODES_FORMAT = { name = "affetto experiment's codes", version = 1 }

---@class jakubik.Context
---@field dataset affetto.Dataset
---@field emotions string[]
---@field writer scripts.ReportWriter
---@field sample_count integer training patches for each coder
---@field private experiment affetto.Experiment
---@field private retained_nodes affetto.GraphNode[] referenced so that their results stay in memory
local Context = { WINDOW = 100, WINDOWS = { 1, 20, 40, 60, 80, 100, 120, 140, 160 } }
Context.__index = Context

---@param path string
---@param directory string
---@param sample_count integer
---@return jakubik.Context
function Context.new(path, directory, sample_count)
  local dataset = af.dataset(path)
  files.make_directory(files.join_path(directory, "work"))
  -- All evaluations share one source, so peak levels and fingerprints are computed once.
  local source = dataset:make_source()
  dataset = dataset:with({
    source = function()
      return source
    end,
  })
  local self = setmetatable({
    dataset = dataset,
    emotions = list.pluck(dataset.ratings, "name"),
    writer = ReportWriter.new(directory, "Sparse coding, after Jakubik & Kwaśnicka (2016)"),
    sample_count = sample_count,
    retained_nodes = { audio_validation.connect_peaks(source), fingerprints.connect(source) },
  }, Context)
  self.experiment = Experiment.new("autoencoder", dataset, { group = "none", transductive = true })
  self.writer:print_text(
    ("%s, %s; seed %d. Scores are Pearson's r under the paper's protocol:"):format(
      text.sanitise(dataset.name),
      text.format_count(#dataset.tracks, "track"),
      config.seed
    )
  )
  self.writer:print_text("10 folds by track, with each coder fitted once on all the audio.")
  return self
end

---@class jakubik.Codes
---@field state table the coder's fitted parameters
---@field pooled table<string, affetto.Array> tracks x size, by window

--- Fits a coder on all the audio (transductively), and pools its codes over each window in one pass.
---@param coder string its name in af.sparse
---@param settings table
---@return jakubik.Codes
function Context:compute_codes(coder, settings)
  settings.samples = self.sample_count
  local coder_step = af.sparse[coder](settings)
  local is_default_autoencoder = tostring(coder_step)
    == tostring(af.sparse.autoencoder({ samples = self.sample_count }))
  local windows = is_default_autoencoder and Context.WINDOWS or { Context.WINDOW }
  local audio_digests = list.pluck(list.pluck(self.dataset.tracks, "audio"), "digest")
  local key = safetensors.compute_digest({
    af.version,
    coder_step:identity(),
    windows,
    config.seed,
    audio_digests,
  })
  local path =
    files.join_path(self.writer.directory, ("work/%s-%s.safetensors"):format(coder, key:sub(1, 16)))
  local is_saved, codes = errors.try(safetensors.read, path, CODES_FORMAT)
  if is_saved then
    return codes
  end

  local task <close> = progress.start(coder, 2)
  local fitter = self.experiment.fitter
  local recipe = af.recipe({
    af.features.log_mel(),
    af.sparse.patches(),
    coder_step,
    af.sparse.pool({ max_over = windows }),
  } --[[@as table]])
  task:begin_step()
  local fit = fitter:fit(recipe.output, {}, fitter.all_tracks)
  task:begin_step()
  local pooled = executor.compute_matrix(fit.output, fitter.source.items)
  local size = coder_step.settings.size
  codes = { state = fit.fitted.inputs[1].state, pooled = {} }
  for index, window in ipairs(windows) do
    codes.pooled[tostring(window)] = pooled:slice(nil, { (index - 1) * size + 1, index * size })
  end
  safetensors.write(path, CODES_FORMAT, codes)
  return codes
end

--- Cross-validates the SVR on features [tracks x any]. Given several candidates, it selects one by
--- nested cross-validation.
---@param candidates affetto.Array[]
---@param evaluation_options {per_rating: boolean?, seed: integer?}?
---@return affetto.Result
function Context:evaluate(candidates, evaluation_options)
  evaluation_options = evaluation_options or {}
  local digests = list.map(candidates, safetensors.compute_digest)
  local stored_codes = step.new(
    {
      name = "stored_codes",
      version = 1,
      inputs = { "audio" },
      output = "vector",
      options = { candidate = options.integer(nil, 1) },
      -- Without it, the cached losses of one coder's candidates would be used for another's.
      digest_code = function()
        return table.concat(digests)
      end,
      connect = function(_, settings)
        local identity = { digests[settings.candidate] }
        local traits = { kind = "vector", learned = true }
        return GraphNode.map(
          { self.retained_nodes[1] },
          identity,
          traits,
          function(_, track_indices)
            return list.map(track_indices, function(track_index)
              return Series.new(candidates[settings.candidate][track_index])
            end)
          end
        )
      end,
    },
    { candidate = af.tune(list.range(#candidates), { per_rating = evaluation_options.per_rating }) }
  )
  return af.evaluate(
    af.recipe({ stored_codes, af.learn.svr() } --[[@as table]]),
    self.dataset,
    { group = "none", folds = 10, seed = evaluation_options.seed }
  )
end

--- The r of each emotion, followed by their mean.
---@param result affetto.Result
---@return number[]
function Context:get_correlations(result)
  local scores =
    list.extend(list.take(result.scores.ratings, self.emotions), { result.scores.mean })
  return list.pluck(scores, "r")
end

return Context
