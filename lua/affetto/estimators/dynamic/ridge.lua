--- Fixed-effects ridge regression: each segment has its own intercept, so only the variation within
--- segments is fitted.
local array = require("affetto.data.array")
local core = require("affetto.core")
local curves = require("affetto.data.curves")
local folds = require("affetto.pipeline.folds")
local list = require("affetto.util.list")

local ridge = {}

local FOLD_COUNT = 5
--- The candidate penalties, relative to each predictor's sum of squares.
local PENALTIES = { 1e-3, 3e-3, 1e-2, 3e-2, 0.1, 0.3, 1, 3, 10 }

---@class affetto.RidgeSegment
---@field x affetto.Array frames x predictors
---@field y affetto.Array frames x targets; NaN where missing
---@field group integer segments with equal values are held out together
---@field weight number? multiplies its residuals; 1

---@class affetto.CentredSegment
---@field rows affetto.Array rated frames x (predictors, then one target), with zero column means
---@field weight number
---@field group integer

--- Centres each segment on its rated frames. Segments with a high target variance are down-weighted,
--- so that a few cannot dominate the fit.
---@param segments affetto.RidgeSegment[]
---@param target_index integer
---@return affetto.CentredSegment[]
local function centre_segments(segments, target_index)
  local centred, variances = {}, {}
  for _, segment in ipairs(segments) do
    local y = segment.y:take(nil, { target_index })
    local rated_frames = curves.find_nonempty_rows(y)
    if #rated_frames > 1 then
      local rows = array.concat({ segment.x:take(rated_frames), y:take(rated_frames) })
      table.insert(
        centred,
        { rows = rows - rows:mean(1), group = segment.group, weight = segment.weight or 1 }
      )
      table.insert(variances, y:take(rated_frames):std() ^ 2)
    end
  end
  if #centred > 0 then
    local mean_variance = array(variances):mean() + 1e-300
    for index, segment in ipairs(centred) do
      segment.weight = segment.weight / math.sqrt(1 + 2 * variances[index] / mean_variance)
    end
  end
  return centred
end

--- Splits the Gram matrix of the predictors and the target into X'X and X'y.
---@param gram affetto.Array
---@return affetto.Array xx, affetto.Array xy
local function split_gram(gram)
  local predictors = { 1, #gram - 1 }
  return gram:slice(predictors, predictors), gram[#gram]:slice(predictors)
end

--- Each predictor's prior scale divided by its norm; 0 if it is constant.
---@param xx affetto.Array
---@param prior_scales affetto.Array
---@return affetto.Array
local function compute_predictor_scale(xx, prior_scales)
  local norms = xx:flatten():slice({ 1, -1, #xx + 1 }):sqrt()
  local is_varying = norms:greater(norms:max() * 1e-9)
  return (is_varying / norms):fill_nan(0) * prior_scales
end

--- Solves for every penalty. The penalty only sets the direction of the weights: their magnitude is
--- then refitted by least squares.
---@param gram affetto.Array of the predictors and the target
---@param scale affetto.Array by predictor
---@param eigenvalues affetto.Array of the scaled predictors' Gram matrix
---@param eigenvectors affetto.Array
---@return affetto.Array penalties x predictors
local function solve_ridge_path(gram, scale, eigenvalues, eigenvectors)
  local xx, xy = split_gram(gram)
  local penalties = array(PENALTIES):reshape(#PENALTIES, 1)
  local coordinates = eigenvectors:dot(xy * scale) / (eigenvalues + penalties)
  local weights = coordinates:dot(eigenvectors) * scale
  local gains = (weights:dot(xy) / (weights:dot(xx) * weights):sum(2)):fill_nan(0)
  return weights * gains:reshape(#gains, 1)
end

--- The ridge path of each Gram matrix. Their eigendecompositions run in parallel.
---@param grams affetto.Array[]
---@param prior_scales affetto.Array
---@return affetto.Array[]
local function solve_ridge_paths(grams, prior_scales)
  local scales, scaled_grams = {}, {}
  for index, gram in ipairs(grams) do
    local xx = split_gram(gram)
    scales[index] = compute_predictor_scale(xx, prior_scales)
    scaled_grams[index] = xx * scales[index] * scales[index]:reshape(#xx, 1)
  end
  local eigenvalues, eigenvectors = core.compute_eigenpairs(scaled_grams)
  return list.map(grams, function(gram, index)
    return solve_ridge_path(gram, scales[index], eigenvalues[index], eigenvectors[index])
  end)
end

--- Fits one target. Grouped cross-validation selects the penalty, and a shrinkage factor of 0 to 1.
---@param segments affetto.CentredSegment[]
---@param prior_scales affetto.Array
---@param seed integer
---@return affetto.Array
local function fit_target(segments, prior_scales, seed)
  local indices, groups = list.range(#segments), list.pluck(segments, "group")
  if #list.deduplicate(groups) == 1 then
    groups = indices
  end
  local fold_grams = {}
  local total_gram = 0 ---@type any
  for index, fold in ipairs(folds.draw(indices, groups, FOLD_COUNT, seed)) do
    local rows = array.stack(list.map(list.take(segments, fold.test), function(segment)
      return segment.rows * segment.weight
    end))
    fold_grams[index] = rows:gram()
    total_gram = total_gram + fold_grams[index]
  end
  if #fold_grams == 1 then
    local median_penalty_index = #PENALTIES // 2 + 1
    return solve_ridge_paths({ total_gram }, prior_scales)[1][median_penalty_index]
  end
  -- By penalty: the sums of prediction times target, and of squared prediction, when held out.
  local cross_products, squares = array.zeros(#PENALTIES), array.zeros(#PENALTIES)
  local training_grams = list.map(fold_grams, function(gram)
    return total_gram - gram
  end)
  local paths = solve_ridge_paths(list.extend(training_grams, { total_gram }), prior_scales)
  for index, gram in ipairs(fold_grams) do
    local weights = paths[index]
    local xx, xy = split_gram(gram)
    cross_products = cross_products + weights:dot(xy)
    squares = squares + (weights:dot(xx) * weights):sum(2)
  end
  local shrinkage = (cross_products / squares):fill_nan(0):clip(0, 1)
  local best = (shrinkage * cross_products):argmax()
  return paths[#paths][best] * shrinkage[best]
end

---@param segments affetto.RidgeSegment[]
---@param prior_scales affetto.Array the relative prior standard deviation of each predictor's weight
---@param seed integer
---@return affetto.Array predictors x targets
function ridge.fit_within_segments(segments, prior_scales, seed)
  local weights = list.map(list.range(segments[1].y:cols()), function(target_index)
    local centred = centre_segments(segments, target_index)
    if #centred == 0 then
      return array.zeros(#prior_scales)
    end
    return fit_target(centred, prior_scales, seed)
  end)
  return array.stack(weights):transpose()
end

return ridge
