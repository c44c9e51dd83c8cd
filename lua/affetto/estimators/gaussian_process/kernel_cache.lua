--- The kernel matrices of a training set, and their eigendecompositions. They do not depend on the
--- target values, so they are reused, within a memory bound, when further sets of targets are fitted.
---
--- There is one kernel for each `emphasis`: the index of the feature category that is up-weighted,
--- or 0 for the default weights.
local array = require("affetto.data.array")
local core = require("affetto.core")
local decomposition = require("affetto.estimators.gaussian_process.decomposition")
local embedding = require("affetto.estimators.gaussian_process.embedding")
local kernel = require("affetto.estimators.gaussian_process.kernel")
local list = require("affetto.util.list")

--- The size of the subset on which the emphasis is selected and the explanations are calibrated.
local MAX_SELECTION_TRACKS = 200
--- The fraction of the total weight that is moved to an up-weighted category.
local EMPHASIS_FRACTION = 0.8
--- Held-out errors from fewer groups say too little about a new group.
local MIN_VALIDATION_GROUPS = 3
--- With at most this many tracks for each inducing point, their similarities are kept between passes.
local MAX_STORED_TRACKS_PER_POINT = 5
--- Each is rank x rank, and every target with missing values of its own needs another.
local MAX_RETAINED_DECOMPOSITIONS = 2
local WEAK_VALUES = { __mode = "v" }

---@class affetto.KernelCache
---@field embedding affetto.Embedding
---@field private embeddings affetto.Array tracks x non-linear features
---@field linear_features affetto.Array? tracks x linear features
---@field inducing_indices integer[] the tracks that predictions are computed from, in random order
---@field inducing_points affetto.Array their embeddings
---@field selection_indices integer[] the model-selection subset: the first of those tracks
---@field selection_scores affetto.Array? the normal scores of its features, if a feature group has cues
---@field categories string[]
---@field group_weights table<integer, affetto.Array> the weights of the feature groups, by emphasis
---@field piece_ids integer[] by track
---@field is_refitted boolean? set it if many more sets of targets will be fitted, as in a permutation test
---@field private category_masks affetto.Array[] 1 at each category's feature groups
---@field track_groups integer[] by track
---@field private rater_counts affetto.Array by track
---@field private sample_weights affetto.Array by track
---@field private stored {emphasis: integer, similarity: affetto.Array}? one kernel's, for all tracks
---@field private results table<string, any>
---@field private decompositions table<string, affetto.Eigendecomposition> weak
---@field private retained affetto.Eigendecomposition[] those that are kept from being collected
local KernelCache = {}
KernelCache.__index = KernelCache

---@class affetto.KernelCacheOptions
---@field feature_groups affetto.Family[]
---@field track_groups integer[] tracks with equal values are held out together
---@field piece_ids integer[]? equal for versions of one piece
---@field rater_counts integer[]? by track
---@field group_variance number see embedding.fit
---@field is_joint boolean? see affetto.Embedding; such a kernel has only the default weights
---@field corpus_ids integer[]? by track, if they come from several corpora
---@field rank integer the maximum number of inducing points, of each corpus
---@field seed integer

--- The inverse standard deviation of each track's noise. Half of the noise variance is attributed
--- to disagreement among raters, which falls as more of them are averaged.
---@param rater_counts affetto.Array
---@return affetto.Array
local function compute_sample_weights(rater_counts)
  local rater_variance = 1 / rater_counts:maximum(1)
  return (0.5 + rater_variance / (2 * rater_variance:mean())) ^ -0.5
end

--- A random sample of the tracks, in random order, with up to `options.rank` of each corpus.
---@param track_count integer
---@param options affetto.KernelCacheOptions
---@return integer[]
local function draw_inducing_indices(track_count, options)
  local permutation = core.draw_permutation(track_count, options.seed)
  if not options.corpus_ids then
    return list.take_first(permutation, options.rank)
  end
  local drawn_counts = {}
  return list.filter(permutation, function(track_index)
    local corpus_id = options.corpus_ids[track_index]
    drawn_counts[corpus_id] = (drawn_counts[corpus_id] or 0) + 1
    return drawn_counts[corpus_id] <= options.rank
  end)
end

---@param features affetto.Array tracks x features
---@param options affetto.KernelCacheOptions
---@return affetto.KernelCache
function KernelCache.new(features, options)
  local fitted = embedding.fit(features, options.feature_groups, options.group_variance)
  if options.is_joint then
    embedding.join_groups(fitted)
  end
  local embeddings = embedding.transform(fitted, features)
  if options.corpus_ids then
    -- A pool has many inducing points, and this halves their size in a model file.
    embeddings = core.round_to_bfloat16(embeddings)
  end
  local inducing_indices = draw_inducing_indices(#features, options)
  local inducing_points = embeddings:take(inducing_indices)
  local selection_indices = list.take_first(inducing_indices, MAX_SELECTION_TRACKS)

  local categories, masks = embedding.list_categories(fitted)
  local default_weights = embedding.compute_default_weights(fitted)
  local group_weights = { [0] = default_weights }
  for index, mask in ipairs(masks) do
    local category_weights = mask * default_weights
    group_weights[index] = default_weights * (1 - EMPHASIS_FRACTION)
      + category_weights * (EMPHASIS_FRACTION / mask:dot(default_weights))
  end
  local has_cues = next(list.pluck(fitted.feature_groups, "cues")) ~= nil
  local rater_counts = array(options.rater_counts or array.ones(#features))
  return setmetatable({
    embedding = fitted,
    embeddings = embeddings,
    linear_features = embedding.select_linear_features(fitted, features),
    inducing_indices = inducing_indices,
    inducing_points = inducing_points,
    selection_indices = selection_indices,
    selection_scores = has_cues
        and embedding.compute_scores(fitted, features:take(selection_indices))
      or nil,
    categories = categories,
    category_masks = masks,
    group_weights = group_weights,
    track_groups = options.track_groups,
    piece_ids = options.piece_ids or list.range(#features),
    rater_counts = rater_counts,
    sample_weights = compute_sample_weights(rater_counts),
    results = {},
    decompositions = setmetatable({}, WEAK_VALUES),
    retained = {},
  }, KernelCache)
end

--- Calls `compute` once for each key.
---@generic T
---@param key string
---@param compute fun(): T
---@return T
function KernelCache:memoize(key, compute)
  self.results[key] = self.results[key] or compute()
  return self.results[key]
end

---@private
---@return boolean
function KernelCache:can_store_rows()
  return #self.sample_weights <= MAX_STORED_TRACKS_PER_POINT * #self.inducing_indices
end

---@private
---@param emphasis integer
---@return affetto.Array tracks x inducing points
function KernelCache:compute_full_similarity(emphasis)
  local weights, points = self.group_weights[emphasis], self.inducing_points
  if #points < #self.embeddings then
    collectgarbage() -- Frees the features, or another kernel's similarities.
    return embedding.compute_similarity(self.embedding, self.embeddings, points, weights)
  end
  -- The symmetric matrix takes half the time.
  local symmetric = embedding.compute_similarity(self.embedding, points, points, weights)
  return symmetric:take(list.invert(self.inducing_indices))
end

---@private
---@param emphasis integer
---@param rows integer[] track indices
---@param columns integer[]? indices of inducing points; all, unless given
---@return affetto.Array rows x columns
function KernelCache:get_similarity(emphasis, rows, columns)
  if self.stored and self.stored.emphasis == emphasis then
    return self.stored.similarity:take(rows, columns)
  elseif self:can_store_rows() then
    self.stored = nil -- It can be collected while the next is computed.
    self.stored = { emphasis = emphasis, similarity = self:compute_full_similarity(emphasis) }
    return self.stored.similarity:take(rows, columns)
  end
  local similarity = embedding.compute_similarity(
    self.embedding,
    self.embeddings:take(rows),
    self.inducing_points,
    self.group_weights[emphasis]
  )
  return columns and similarity:take(nil, columns) or similarity
end

--- The kernel, including its linear part.
---@param emphasis integer
---@param rows integer[] track indices
---@param columns integer[]? indices of inducing points; all, unless given
---@return affetto.Array rows x columns
function KernelCache:compute_kernel(emphasis, rows, columns)
  local nonlinear_kernel = kernel.from_similarity(self:get_similarity(emphasis, rows, columns))
  local linear = self.linear_features
  if not linear then
    return nonlinear_kernel
  end
  local column_tracks = columns and list.take(self.inducing_indices, columns)
    or self.inducing_indices
  return nonlinear_kernel + linear:take(rows):dot(linear:take(column_tracks):transpose())
end

--- The cache of some of the tracks, which supports `decompose` with the default group weights. Its
--- inducing points are those among the tracks.
---@param track_indices integer[]
---@param covariates affetto.Array? those tracks x further linear features
---@return affetto.KernelCache subset
---@return integer[] inducing_columns the indices of its inducing points among this cache's
function KernelCache:restrict(track_indices, covariates)
  local row_by_track = list.invert(track_indices)
  local inducing_columns = list.filter(list.range(#self.inducing_indices), function(column)
    return row_by_track[self.inducing_indices[column]]
  end)
  local linear_features = self.linear_features and self.linear_features:take(track_indices)
  if linear_features and covariates then
    linear_features = array.concat({ linear_features, covariates })
  end
  local subset = setmetatable({
    linear_features = linear_features or covariates,
    inducing_indices = list.take(row_by_track, list.take(self.inducing_indices, inducing_columns)),
    track_groups = list.take(self.track_groups, track_indices),
    piece_ids = list.take(self.piece_ids, track_indices),
    sample_weights = compute_sample_weights(self.rater_counts:take(track_indices)),
    stored = { emphasis = 0, similarity = self:get_similarity(0, track_indices, inducing_columns) },
    results = {},
    decompositions = setmetatable({}, WEAK_VALUES),
    retained = {},
  }, KernelCache)
  return subset, inducing_columns
end

--- Each category's term of the default similarity.
---@private
---@return affetto.Array[] terms selection subset x inducing points
function KernelCache:get_category_similarities()
  return self:memoize("category similarities", function()
    if #self.categories == 1 then
      return { self:get_similarity(0, self.selection_indices) }
    end
    local points, count = self.inducing_points, #self.selection_indices
    local selection = count == #points and points or points:slice({ 1, count })
    local weights = self.group_weights[0]
    return embedding.compute_category_similarities(self.embedding, selection, points, weights)
  end)
end

--- Reweights and sums terms of the similarity, which are by category and at the default weights.
---@private
---@param default_terms affetto.Array[]
---@param emphasis integer
---@return affetto.Array[] terms, affetto.Array similarity their sum
function KernelCache:reweight_terms(default_terms, emphasis)
  local terms, similarity = {}, nil
  for index, mask in ipairs(self.category_masks) do
    local gain = self.group_weights[emphasis]:dot(mask) / self.group_weights[0]:dot(mask)
    terms[index] = emphasis == 0 and default_terms[index] or default_terms[index] * gain
    similarity = similarity and similarity + terms[index] or terms[index]
  end
  return terms, similarity
end

--- Each category's term of the similarity between the selection subset and the inducing points.
---@param emphasis integer
---@return affetto.Array[] terms, affetto.Array similarity their sum
function KernelCache:compute_selection_similarity(emphasis)
  return self:reweight_terms(self:get_category_similarities(), emphasis)
end

--- The kernel matrices of part of the selection subset, stacked for each emphasis from 0 up.
---@param members integer[] indices into the selection subset
---@return affetto.Array
function KernelCache:compute_selection_kernels(members)
  local terms = list.map(self:get_category_similarities(), function(term)
    return term:take(members, members)
  end)
  local similarities = {}
  for emphasis = 0, #self.categories do
    local _, similarity = self:reweight_terms(terms, emphasis)
    table.insert(similarities, similarity)
  end
  return kernel.from_similarity(array.stack(similarities))
end

--- Partitions tracks for leave-one-group-out validation: by group, or if there are too few groups
--- by piece, or else by track.
---@param track_indices integer[]
---@return integer[][]
function KernelCache:make_validation_groups(track_indices)
  for _, labels in ipairs({ self.track_groups, self.piece_ids }) do
    local groups = list.group_by(track_indices, function(track_index)
      return labels[track_index]
    end)
    if #groups >= MIN_VALIDATION_GROUPS then
      return groups
    end
  end
  return list.split_chunks(track_indices, 1)
end

---@param emphasis integer
---@param track_indices integer[] the tracks that have a value for the target
---@return affetto.Eigendecomposition
function KernelCache:decompose(emphasis, track_indices)
  local key = ("%d %s"):format(emphasis, core.compute_digest(array(track_indices)))
  local is_exact = #self.inducing_indices == #self.sample_weights
  local decompose = is_exact and decomposition.compute_exact or decomposition.compute_nystrom
  local result = self.decompositions[key]
    or decompose({
      validation_groups = self:make_validation_groups(track_indices),
      track_weights = self.sample_weights,
      inducing_indices = self.inducing_indices,
      compute_kernel = function(rows, columns)
        return self:compute_kernel(emphasis, rows, columns)
      end,
    })
  self.decompositions[key] = result
  if self.is_refitted or #self.retained < MAX_RETAINED_DECOMPOSITIONS then
    self.retained = list.deduplicate(list.extend(self.retained, { result }))
  end
  if self.is_refitted and self:can_store_rows() then
    decomposition.retain_eigenvectors(result)
  end
  return result
end

--- The 0.001 quantile of the tracks' similarity to their nearest neighbour in another group.
---@return number
function KernelCache:get_outlier_threshold()
  return self:memoize("outlier threshold", function()
    local groups = array(self.track_groups)
    if groups:max() == groups:min() then
      groups = array.range(1, #groups)
    end
    -- Small integers are exact in float32, the similarities' type.
    groups = groups:copy("float32")
    local inducing_groups, nearest = groups:take(self.inducing_indices), {}
    decomposition.visit_chunks(list.range(#groups), function(rows)
      local differences = groups:take(rows):reshape(#rows, 1) - inducing_groups
      local is_other_group = differences:abs():greater(0)
      table.insert(nearest, (self:get_similarity(0, rows) * is_other_group):max(2))
    end)
    return array.concat(nearest):sort()[#groups // 1000 + 1]
  end)
end

return KernelCache
