--- The eigendecomposition of a sample-weighted kernel matrix: exact, or of its Nyström approximation.
--- The latter holds no matrix of tracks x rank, but computes its rows a block at a time.
local array = require("affetto.data.array")
local core = require("affetto.core")
local grouping = require("affetto.data.grouping")
local kernel = require("affetto.estimators.gaussian_process.kernel")
local list = require("affetto.util.list")

local decomposition = {}

local BLOCK_ROWS = 1024

--- The kernel between some training tracks and the inducing points.
---@class affetto.KernelProblem
---@field validation_groups integer[][] the track indices of each
---@field track_weights affetto.Array the sample weights, by track index
---@field inducing_indices integer[] the track index of each inducing point
---@field compute_kernel fun(track_indices: integer[], columns: integer[]?): affetto.Array those tracks x those inducing points

--- Consecutive rows that are whole validation groups.
---@class affetto.RowBlock
---@field range integer[] the first and the last row
---@field group_lengths integer[]

---@class affetto.Eigendecomposition
---@field rows integer[] the track indices, ordered so that each validation group is contiguous
---@field sample_weights affetto.Array by row; multiplying the targets by them equalises their noise
---@field blocks affetto.RowBlock[]
---@field eigenvalues affetto.Array
---@field get_eigenvectors fun(block: affetto.RowBlock): affetto.Array the block's rows x rank
---@field project fun(targets: affetto.Array): affetto.Array maps targets x rows to targets x rank
---@field to_dual_weights fun(coordinates: affetto.Array): affetto.Array maps targets x rank to targets x inducing points

--- Calls `visit` on consecutive chunks of `items`, and frees each call's temporary arrays.
---@param items integer[]
---@param visit fun(chunk: integer[])
function decomposition.visit_chunks(items, visit)
  for index, chunk in ipairs(list.split_chunks(items, BLOCK_ROWS)) do
    if index > 1 then
      collectgarbage("step") -- Otherwise the garbage would grow with the heap, and so with the tracks.
    end
    visit(chunk)
  end
end

--- Packs groups into blocks of at most `max_rows` rows. A larger group is a block of its own.
---@param groups integer[][]
---@param max_rows number
---@return integer[] rows, affetto.RowBlock[] blocks
local function pack_groups(groups, max_rows)
  local rows, blocks = {}, {}
  for _, group in ipairs(groups) do
    local block = blocks[#blocks]
    if not block or #rows + #group - block.range[1] >= max_rows then
      block = { range = { #rows + 1 }, group_lengths = {} }
      table.insert(blocks, block)
    end
    list.extend(rows, group)
    block.range[2] = #rows
    table.insert(block.group_lengths, #group)
  end
  return rows, blocks
end

--- The dual weights of all inducing points, from those of some.
---@param weights affetto.Array columns x targets
---@param columns integer[]
---@param problem affetto.KernelProblem
---@return affetto.Array targets x inducing points
local function scatter_weights(weights, columns, problem)
  local dual_weights = array.zeros(#problem.inducing_indices, weights:cols())
  grouping.set_rows(dual_weights, columns, weights)
  return dual_weights:transpose()
end

--- For when every track is an inducing point.
---@param problem affetto.KernelProblem
---@return affetto.Eigendecomposition
function decomposition.compute_exact(problem)
  local rows, blocks = pack_groups(problem.validation_groups, math.huge)
  local columns = list.take(list.invert(problem.inducing_indices), rows)
  local sample_weights = problem.track_weights:take(rows)
  local row_weights = sample_weights:reshape(#rows, 1)
  local eigenvalues, eigenvectors = (
    problem.compute_kernel(rows, columns)
    * row_weights
    * sample_weights
  ):eigen()
  eigenvectors = eigenvectors:transpose()
  return {
    rows = rows,
    sample_weights = sample_weights,
    blocks = blocks,
    eigenvalues = eigenvalues:maximum(0),
    get_eigenvectors = function()
      return eigenvectors
    end,
    project = function(targets)
      return targets:dot(eigenvectors)
    end,
    to_dual_weights = function(coordinates)
      local weights = eigenvectors:dot(coordinates:transpose()) * row_weights
      return scatter_weights(weights, columns, problem)
    end,
  }
end

--- The eigenvalues of the Nyström approximation K W' W K', and the matrix that maps K to its
--- eigenvectors. They come from the Gram matrix of K W', which is rank x rank.
---@param row_count integer
---@param compute_rows fun(row_indices: integer[]): affetto.Array a new matrix with those rows of K
---@param whitening affetto.Array W, lower triangular
---@return affetto.Array eigenvalues, affetto.Array to_eigenvectors
local function decompose_whitened(row_count, compute_rows, whitening)
  local gram = array.zeros(#whitening, #whitening)
  decomposition.visit_chunks(list.range(row_count), function(row_indices)
    local features = compute_rows(row_indices)
    core.multiply_triangular(features, whitening, true)
    core.add_gram(gram, features)
  end)
  collectgarbage() -- LAPACK's workspace comes next.
  local eigenvalues, directions = kernel.find_leading_eigenpairs(gram)
  directions = directions / eigenvalues:sqrt()
  core.multiply_triangular(directions, whitening)
  return eigenvalues:flatten(), directions:transpose()
end

--- For when the inducing points are a subset of the tracks.
---@param problem affetto.KernelProblem
---@return affetto.Eigendecomposition
function decomposition.compute_nystrom(problem)
  collectgarbage() -- Frees the features, and any previous fold's matrices.
  local rows, blocks = pack_groups(problem.validation_groups, BLOCK_ROWS)
  local sample_weights = problem.track_weights:take(rows)
  local whitening, columns =
    core.compute_inverse_root(problem.compute_kernel(problem.inducing_indices))
  local function compute_rows(row_indices)
    return problem.compute_kernel(list.take(rows, row_indices), columns)
      * sample_weights:take(row_indices):reshape(#row_indices, 1)
  end
  local eigenvalues, to_eigenvectors = decompose_whitened(#rows, compute_rows, whitening)
  collectgarbage()
  return {
    rows = rows,
    sample_weights = sample_weights,
    blocks = blocks,
    eigenvalues = eigenvalues,
    get_eigenvectors = function(block)
      collectgarbage("step") -- Frees the previous block.
      local row_indices = array.range(block.range[1], block.range[2]):totable()
      local eigenvectors = array.zeros(#row_indices, #eigenvalues)
      decomposition.visit_chunks(list.range(#row_indices), function(chunk)
        local kernel_rows = compute_rows(list.take(row_indices, chunk))
        grouping.set_rows(eigenvectors, chunk, kernel_rows:dot(to_eigenvectors))
      end)
      return eigenvectors
    end,
    project = function(targets)
      local weighted, sums = targets * sample_weights, array.zeros(#targets, #columns)
      decomposition.visit_chunks(list.range(#rows), function(row_indices)
        local kernel_rows = problem.compute_kernel(list.take(rows, row_indices), columns)
        sums = sums + weighted:take(nil, row_indices):dot(kernel_rows)
      end)
      return sums:dot(to_eigenvectors)
    end,
    to_dual_weights = function(coordinates)
      local weights = to_eigenvectors:dot((coordinates * eigenvalues):transpose())
      return scatter_weights(weights, columns, problem)
    end,
  }
end

--- Makes a decomposition hold all its eigenvectors, which trades memory for the time of later fits.
---@param fitted affetto.Eigendecomposition
function decomposition.retain_eigenvectors(fitted)
  local eigenvectors = list.map(fitted.blocks, fitted.get_eigenvectors)
  local block_indices = list.invert(fitted.blocks)
  function fitted.get_eigenvectors(block)
    return eigenvectors[block_indices[block]]
  end
  function fitted.project(targets)
    local projections = array.zeros(#targets, #fitted.eigenvalues)
    for index, block in ipairs(fitted.blocks) do
      projections = projections + targets:slice(nil, block.range):dot(eigenvectors[index])
    end
    return projections
  end
end

return decomposition
