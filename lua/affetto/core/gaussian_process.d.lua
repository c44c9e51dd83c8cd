---@meta

---@class affetto.core
local core = {}

--- Each column's quantiles, for `gaussianise`.
---@param x affetto.Array
---@return affetto.Array quantiles
function core.compute_quantiles(x) end

--- Quantile transform to normal scores, clipped to [-3, 3]. A missing value gives 0.
---@param x affetto.Array
---@param quantiles affetto.Array
---@return affetto.Array scores float32
function core.gaussianise(x, quantiles) end

---@class affetto.PrincipalDirections
---@field directions affetto.Array directions x columns, orthonormal
---@field variances affetto.Array directions x 1, in ascending order
---@field total_variance number of all the columns

--- For each group of columns, the principal directions of its normal scores whose variances exceed
--- its threshold.
---@param x affetto.Array
---@param quantiles affetto.Array
---@param widths integer[] each group's column count
---@param thresholds affetto.Array by group
---@return affetto.PrincipalDirections[]
function core.find_principal_directions(x, quantiles, widths, thresholds) end

--- The normal scores of x, with each group of columns transformed.
---@param x affetto.Array
---@param quantiles affetto.Array
---@param widths integer[] each group's column count
---@param transforms affetto.GroupTransform[]
---@return affetto.Array embeddings float32
function core.embed(x, quantiles, widths, transforms) end

--- The weighted sum over feature groups of the Cauchy kernel 1 / (1 + squared distance), for each
--- row of a and each row of b.
---@param a affetto.Array
---@param b affetto.Array
---@param widths integer[] each feature group's column count
---@param weights affetto.Array
---@return affetto.Array similarities float32
function core.compute_similarity(a, b, widths, weights) end

--- Each element cubed, plus 1.
---@param similarities affetto.Array
---@return affetto.Array kernel float64
function core.compute_cubic_kernel(similarities) end

--- Each target's ratio of noise variance to signal variance, from the marginal likelihood.
---@param eigenvalues affetto.Array the kernel's leading ones
---@param projections affetto.Array targets x rank: the targets times the eigenvectors
---@param squared_norms affetto.Array of the targets
---@param track_count integer
---@return affetto.Array
function core.estimate_noise(eigenvalues, projections, squared_norms, track_count) end

--- The log marginal likelihood, up to a constant, of each target under each kernel.
---@param kernels affetto.Array a vertical stack of matrices of tracks x tracks
---@param y affetto.Array targets x tracks
---@return affetto.Array kernels x targets
function core.compute_evidence(kernels, y) end

--- Leave-one-group-out residuals, targets x tracks. The tracks may be any of the training groups.
---@param vectors affetto.Array their rows of the kernel's eigenvectors, tracks x rank
---@param values affetto.Array its eigenvalues
---@param y affetto.Array targets x tracks
---@param noise affetto.Array by target
---@param lengths integer[] each group's track count
---@param projections affetto.Array targets x rank: the targets of all training tracks times the eigenvectors
---@return affetto.Array
function core.compute_held_out_residuals(vectors, values, y, noise, lengths, projections) end

--- Kernel ridge regression of each row of `y`. The tracks of a group are consecutive.
---@param kernel affetto.Array tracks x tracks
---@param ridge number
---@param y affetto.Array targets x tracks
---@param group_lengths integer[]
---@return affetto.Array dual_weights, affetto.Array residuals both targets x tracks; the residuals are leave-one-group-out
function core.solve_kernel_ridge(kernel, ridge, y, group_lengths) end

--- Selects linearly independent tracks, and whitens their kernel matrix K.
---@param kernel affetto.Array
---@return affetto.Array root the lower triangular W for which W K W' is the identity
---@return integer[] pivots the tracks
function core.compute_inverse_root(kernel) end

--- Multiplies `x` in place, on the right, by a lower triangular matrix or its transpose.
---@param x affetto.Array float64
---@param triangular affetto.Array
---@param is_transposed boolean?
function core.multiply_triangular(x, triangular, is_transposed) end

--- Adds the Gram matrix of the columns of `rows` to the lower triangle of `sum`, in place.
---@param sum affetto.Array float64
---@param rows affetto.Array
function core.add_gram(sum, rows) end

--- Exponential moving average y[t] = alpha x[t] + (1 - alpha) y[t - 1], from a zero initial state.
---@param x affetto.Array
---@param alpha number
---@param hold_peaks boolean? keeps y[t] from falling below x[t]
---@return affetto.Array
function core.compute_exponential_average(x, alpha, hold_peaks) end
