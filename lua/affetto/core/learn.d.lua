---@meta

---@class affetto.core
local core = {}

--- Standardises the columns of a float32 matrix in place. NaNs are ignored.
---@param x affetto.Array
---@return affetto.Array mean, affetto.Array scale
function core.standardise(x) end

--- exp(-gamma |a_i - b_j|^2) for each row of a and each row of b.
---@param a affetto.Array
---@param b affetto.Array
---@param gamma number
---@return affetto.Array
function core.compute_rbf_kernel(a, b, gamma) end

--- Epsilon support vector regression from a precomputed kernel, one model per target.
---@param kernel affetto.Array n x n
---@param targets affetto.Array n x m
---@param settings {c: number, epsilon: number}
---@return affetto.Array weights, affetto.Array intercepts
function core.fit_svr(kernel, targets, settings) end

--- Binary C-SVC from a precomputed kernel, one model per column of `signs`.
---@param kernel affetto.Array n x n
---@param signs affetto.Array n x m; above 0 for the positive class
---@param settings {c: number}
---@return affetto.Array weights, affetto.Array intercepts
function core.fit_svc(kernel, signs, settings) end

--- An ensemble with its data. csrc/learn/network.h explains the weights and the training settings.
---@class affetto.NetworkJob
---@field cell "elman"|"gru"
---@field inputs integer
---@field outputs integer
---@field x affetto.Array rows x inputs, with the tracks concatenated
---@field lengths integer[] each track's row count
---@field hidden integer?
---@field memory boolean? false disables the recurrent connections
---@field weights affetto.Array? a row for each network
---@field y affetto.Array? rows x outputs; NaN is excluded from the loss
---@field carried_states affetto.Array|true|nil for a block of a stream: the previous block's, or true for the first
---@field seed integer?
---@field epochs integer?
---@field held_out affetto.Array? networks x tracks; nonzero marks a validation track, for "bptt"

---@param job affetto.NetworkJob
---@return integer weight_count of one network
function core.count_network_weights(job) end

--- Trains copies of all the jobs' networks in one batch.
---@param jobs affetto.NetworkJob[]
---@param method "online"|"bptt"
---@return {weights: affetto.Array, best_epochs: affetto.Array}[]
function core.train_networks(jobs, method) end

--- The ensemble's mean output, and optionally the first network's hidden states.
---@param job affetto.NetworkJob
---@param returns_states boolean?
---@return affetto.Array outputs, affetto.Array states, affetto.Array carried_states
function core.run_networks(job, returns_states) end

--- The first network's full BPTT gradient. The loss is half the squared error.
---@param job affetto.NetworkJob
---@return affetto.Array gradient, number loss
function core.compute_network_gradient(job) end

--- x at each lag, concatenated by column. Before the start of a track the value is NaN, or with
--- `hold` the track's first row.
---@param x affetto.Array
---@param lengths integer[]
---@param settings {min_lag: integer, max_lag: integer, hold: boolean?}
---@return affetto.Array
function core.build_lag_matrix(x, lengths, settings) end

---@class affetto.LeastSquaresSettings
---@field max_lag integer? the predictors are x at lags 0 to this, as `build_lag_matrix` holds them; 0
---@field order integer? y at lags 1 to this are predictors too, and come first; 0
---@field autocorrelated boolean? fits AR(1) errors with coefficient rho (Prais-Winsten)
---@field stepwise boolean? selects the predictors
---@field enter number? the p-value below which `stepwise` adds a predictor
---@field leave number? the p-value above which it removes one

--- Least squares regression of each column of y, over the rows without NaN.
---@param x affetto.Array
---@param y affetto.Array rows x targets
---@param lengths integer[]
---@param settings affetto.LeastSquaresSettings
---@return affetto.Array weights targets x predictors, and then a column of intercepts
---@return affetto.Array rho by target
function core.fit_least_squares(x, y, lengths, settings) end

--- x times the transpose of `weights`. The rounding of a row does not depend on the other rows.
---@param x affetto.Array rows x inputs
---@param weights affetto.Array outputs x inputs
---@return affetto.Array
function core.multiply_by_row(x, weights) end

--- y[t] = input[t] + (y[t - 1], y[t - 2], ...) feedback, from a zero state at each track's start.
---@param feedback affetto.Array
---@param input affetto.Array
---@param lengths integer[]
---@param history_count integer? the number of leading rows of each track that are earlier outputs
---@return affetto.Array
function core.simulate_feedback(feedback, input, lengths, history_count) end

--- The largest pole magnitude of that recursion, which is stable if it is below 1.
---@param feedback affetto.Array
---@return number magnitude
function core.find_largest_pole(feedback) end

--- Linear binning of each curve onto its grid. The results are stacked.
---@param curves affetto.Curve[]
---@param grids {rate: number, start: number}[]
---@param row_counts integer[]
---@return affetto.Array
function core.resample_curves(curves, grids, row_counts) end

--- Four rows: each column's mean, standard deviation, minimum and maximum, with its NaNs imputed by
--- that mean. A column without values has zeros, and an infinity gives a standard deviation of NaN.
---@param x affetto.Array
---@return affetto.Array
function core.compute_imputed_statistics(x) end

--- (x - offset) * factor as float64, with `fill` in place of NaN. Each has an element per column.
---@param x affetto.Array
---@param fill affetto.Array
---@param offset affetto.Array
---@param factor affetto.Array
---@return affetto.Array
function core.scale_columns(x, fill, offset, factor) end

--- `Array:eigen` of each symmetric matrix, in parallel.
---@param matrices affetto.Array[]
---@return affetto.Array[] eigenvalues, affetto.Array[] eigenvectors
function core.compute_eigenpairs(matrices) end
