--- The kernel function, and the truncated eigendecomposition of a kernel matrix.
local core = require("affetto.core")

local kernel = {}

--- Eigenvalues below this fraction of the largest are rounding error.
local MIN_RELATIVE_EIGENVALUE = 1e-9

--- The similarity is a sum over feature groups, so its cube includes their interactions. The
--- constant term models the mean.
---@param similarity affetto.Array
---@return affetto.Array kernel s³ + 1, as float64
function kernel.from_similarity(similarity)
  return core.compute_cubic_kernel(similarity)
end

--- The matrix product, with each row rounded independently of the others. A track's prediction so
--- does not depend on its batch.
---@param rows affetto.Array tracks x inputs
---@param weights affetto.Array inputs x outputs
---@return affetto.Array
function kernel.apply_weights(rows, weights)
  return core.multiply_by_row(rows, weights:transpose())
end

--- The eigenvalues above rounding error, as a column, and their eigenvectors, as rows.
---@param symmetric affetto.Array
---@return affetto.Array eigenvalues, affetto.Array eigenvectors
function kernel.find_leading_eigenpairs(symmetric)
  local eigenvalues, eigenvectors = symmetric:eigen() -- In ascending order.
  local rank = math.floor(eigenvalues:greater(eigenvalues:max() * MIN_RELATIVE_EIGENVALUE):sum())
  local leading = { #eigenvalues + 1 - rank, #eigenvalues }
  return eigenvalues:slice(leading):reshape(rank, 1), eigenvectors:slice(leading)
end

return kernel
