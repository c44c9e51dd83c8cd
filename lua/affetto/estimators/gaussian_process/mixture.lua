--- Prediction with a mixture of experts, one for each training corpus. A prediction is the corpora's
--- consensus, plus each corpus's deviation from it, weighted by a softmax gate on the features.
local array = require("affetto.data.array")
local kernel = require("affetto.estimators.gaussian_process.kernel")
local softmax = require("affetto.stats.softmax")

local mixture = {}

--- The gate of the biases has this fraction of the inverse temperature. With a sharp gate, similar
--- tracks on either side of its boundary would differ by the whole bias.
local BIAS_SHARPNESS = 0.125

--- The experts of a target that several corpora rate. Each list and vector has one element for each
--- of those corpora, and values are standardised.
---@class affetto.TargetMixture
---@field target_index integer
---@field gate_columns integer[] the outputs that score membership of the corpora
---@field deviation_columns integer[] the outputs that are the experts minus the consensus and the bias
---@field biases affetto.Array the mean of the expert minus the consensus, on the corpus's tracks
---@field min_deviations affetto.Array deviations are winsorised at these values
---@field max_deviations affetto.Array and at these
---@field half_widths affetto.Array of the intervals; NaN for a corpus that cannot calibrate them

--- Its outputs, the gate's scores and the deviations, are linear in the kernel.
---@class affetto.Mixture
---@field target_intercepts affetto.Array added to the consensus
---@field dual_weights affetto.Array inducing points x outputs
---@field linear_weights affetto.Array? linear features x outputs
---@field output_intercepts affetto.Array
---@field inverse_temperature number of the gate
---@field targets affetto.TargetMixture[]

---@param fitted affetto.Mixture
---@param cross_kernel affetto.Array tracks x inducing points
---@param linear_features affetto.Array?
---@return affetto.Array tracks x outputs
function mixture.compute_outputs(fitted, cross_kernel, linear_features)
  local outputs = kernel.apply_weights(cross_kernel, fitted.dual_weights) + fitted.output_intercepts
  if linear_features then
    outputs = outputs + kernel.apply_weights(linear_features, fitted.linear_weights)
  end
  return outputs
end

--- What the experts add to the consensus, and the gate's probabilities.
---@param target affetto.TargetMixture
---@param outputs affetto.Array tracks x outputs
---@param inverse_temperature number
---@return affetto.Array correction by track
---@return affetto.Array probabilities tracks x corpora
function mixture.compute_correction(target, outputs, inverse_temperature)
  local logits = outputs:take(nil, target.gate_columns) * inverse_temperature
  local probabilities = softmax.compute(logits)
  local deviations =
    outputs:take(nil, target.deviation_columns):clip(target.min_deviations, target.max_deviations)
  local biases = softmax.compute(logits * BIAS_SHARPNESS) * target.biases
  return (probabilities * deviations + biases):sum(2), probabilities
end

--- Each track's expected half-width, given that it is from a corpus that has one; NaN if none has.
---@param half_widths affetto.Array by corpus
---@param probabilities affetto.Array tracks x corpora
---@return affetto.Array
function mixture.average_half_widths(half_widths, probabilities)
  local weights = probabilities * (1 - half_widths:isnan())
  return (weights * half_widths:fill_nan(0)):sum(2) / weights:sum(2)
end

---@param fitted affetto.Mixture
---@param outputs affetto.Array tracks x outputs
---@param consensus affetto.Array tracks x targets, without the intercepts
---@param default_half_width affetto.Array by target
---@return affetto.Array predicted, affetto.Array half_width both tracks x targets
function mixture.combine(fitted, outputs, consensus, default_half_width)
  local predicted = (consensus + fitted.target_intercepts):transpose()
  local half_width = (array.zeros(consensus:shape()) + default_half_width):transpose()
  for _, target in ipairs(fitted.targets) do
    local index = target.target_index
    local correction, probabilities =
      mixture.compute_correction(target, outputs, fitted.inverse_temperature)
    predicted[index] = predicted[index] + correction
    half_width[index] = mixture
      .average_half_widths(target.half_widths, probabilities)
      :fill_nan(default_half_width[index])
  end
  return predicted:transpose(), half_width:transpose()
end

return mixture
