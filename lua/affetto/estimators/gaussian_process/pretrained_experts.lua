--- The shipped static model's experts before stacking. Each has seen the labels of one corpus only, so
--- it can give features for the tracks of the others. They have their own file, which a prediction
--- does not load.
local array = require("affetto.data.array")
local core = require("affetto.core")
local list = require("affetto.util.list")
local safetensors = require("affetto.io.safetensors")
local serialisation = require("affetto.model.serialisation")
local target_transform = require("affetto.estimators.gaussian_process.target_transform")

local pretrained_experts = {}

---@type affetto.FileFormat
local FORMAT = { name = "affetto experts", version = 1 }

---@class affetto.CorpusExperts
---@field dual_weights affetto.Array the static model's inducing points x the corpus's targets
---@field fingerprints affetto.Array the compact fingerprints of the corpus's tracks

--- Saves the experts of a model of a pool. Its own file has the inducing points and the fingerprints.
---@param static_model affetto.Model as trained: a loaded model has no independent experts
---@param fingerprint_lengths integer[] by corpus, its part of the model's fingerprints
---@param path string
function pretrained_experts.save(static_model, fingerprint_lengths, path)
  local process = static_model:state("gp")
  safetensors.write(path, FORMAT, {
    inducing_digest = core.compute_digest(process.inducing_points),
    dual_weights = process.independent_dual_weights,
    fingerprint_lengths = fingerprint_lengths,
  })
end

---@param static_model affetto.Model the shipped one
---@return affetto.CorpusExperts[] by corpus
function pretrained_experts.load(static_model)
  local path = serialisation.get_pretrained_path("experts")
  local saved = safetensors.read(path, FORMAT)
  if saved.inducing_digest ~= core.compute_digest(static_model:state("gp").inducing_points) then
    error(path .. " belongs to another static model: rebuild both with ship_models.lua", 0)
  end
  local fingerprints = static_model.info.fingerprints:split(saved.fingerprint_lengths)
  return list.map(saved.dual_weights, function(dual_weights, corpus_id)
    return { dual_weights = dual_weights, fingerprints = fingerprints[corpus_id] }
  end)
end

--- A process that predicts each expert's standardised deviation from its corpus's mean.
---@param pooled affetto.GaussianProcess the static model's
---@param corpora affetto.CorpusExperts[]
---@return affetto.GaussianProcess process it has no intervals or explanations
function pretrained_experts.make_process(pooled, corpora)
  local dual_weights = array.concat(list.pluck(corpora, "dual_weights"))
  local zeros = array.zeros(dual_weights:cols())
  local _, identity_transform = target_transform.fit_centring(zeros:reshape(1, #zeros))
  return {
    embedding = pooled.embedding,
    inducing_points = pooled.inducing_points,
    dual_weights = dual_weights,
    kernels = { { group_weights = pooled.kernels[1].group_weights, target_mask = zeros + 1 } },
    target_transform = identity_transform,
    residual_variance = zeros,
    interval_half_width = zeros,
    outlier_threshold = pooled.outlier_threshold,
    category_statistics = {},
  }
end

return pretrained_experts
