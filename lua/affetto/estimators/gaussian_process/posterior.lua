--- The posterior mean of a Gaussian process, and its leave-one-group-out residuals.
local array = require("affetto.data.array")
local core = require("affetto.core")
local list = require("affetto.util.list")

local posterior = {}

---@param target affetto.Array
---@return integer[]
function posterior.find_rated_rows(target)
  return list.filter(list.range(#target), function(row)
    return target[row] == target[row] -- False for NaN.
  end)
end

--- Fits targets that share a kernel and their rated tracks. Each of their principal components gets
--- its own noise variance, so that a pattern common to several targets is learned from all of them.
---@param decomposition affetto.Eigendecomposition
---@param standardised affetto.Array tracks x targets
---@return affetto.Array dual_weights targets x inducing points
---@return affetto.Array residuals targets x rows, with each row's group held out
function posterior.fit_jointly(decomposition, standardised)
  local eigenvalues = decomposition.eigenvalues
  local targets = standardised:take(decomposition.rows):transpose() * decomposition.sample_weights
  local _, rotation = targets:dot(targets:transpose()):eigen()
  local components = rotation:dot(targets)
  local projections = decomposition.project(components)
  local noise_variances =
    core.estimate_noise(eigenvalues, projections, (components ^ 2):sum(2), components:cols())
  local coordinates = projections / (eigenvalues + noise_variances:reshape(#projections, 1))
  local residuals = list.map(decomposition.blocks, function(block)
    return core.compute_held_out_residuals(
      decomposition.get_eigenvectors(block),
      eigenvalues,
      components:slice(nil, block.range),
      noise_variances,
      block.group_lengths,
      projections
    )
  end)
  local inverse_rotation = rotation:transpose()
  return decomposition.to_dual_weights(inverse_rotation:dot(coordinates)),
    inverse_rotation:dot(array.concat(residuals)) / decomposition.sample_weights
end

return posterior
