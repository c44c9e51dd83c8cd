--- An unsupervised embedding in which distances are comparable across feature groups: a quantile
--- transform to normal scores, shrinkage of each group's dominant principal directions, and scaling.
local array = require("affetto.data.array")
local core = require("affetto.core")
local curves = require("affetto.data.curves")
local list = require("affetto.util.list")

local embedding = {}

--- The strength of the shrinkage: 0 is none, and 0.5 whitens a dominant direction to the noise level.
local SHRINKAGE_EXPONENT = 0.25
--- Multiplies the weight of a constant feature group, which would only dilute the others.
local CONSTANT_GROUP_WEIGHT = 1e-6
--- The weight of the linear groups' kernel beside a joint kernel. Chosen on 4Q.
local JOINT_LINEAR_WEIGHT = 0.3

--- Maps one group's normal scores x to (x - x D' D) * scale, where D is `shrinkage_directions`.
---@class affetto.GroupTransform
---@field shrinkage_directions affetto.Array directions x columns
---@field scale number 0 for a constant group

---@class affetto.Embedding
---@field quantiles affetto.Array non-linear columns x quantiles
---@field feature_groups affetto.Family[] all but the linear ones
---@field group_transforms affetto.GroupTransform[] one for each of those
---@field linear_columns integer[]? the columns of the linear groups, if there are any
---@field nonlinear_columns integer[]? the remaining columns, in that case
---@field is_joint boolean? whether one Cauchy kernel covers all groups; their scales then include their weights

--- Splits a matrix into blocks of consecutive columns.
---@param values affetto.Array
---@param widths integer[]
---@return affetto.Array[]
function embedding.split_columns(values, widths)
  local last_column = 0
  return list.map(widths, function(width)
    last_column = last_column + width
    return values:slice(nil, { last_column - width + 1, last_column })
  end)
end

---@param fitted affetto.Embedding
---@return integer[]
local function get_group_widths(fitted)
  return list.pluck(fitted.feature_groups, "width")
end

--- The Marchenko-Pastur upper edge: the most variance that a principal direction of independent
--- columns would show by chance.
---@param width integer
---@param track_count integer
---@return number
local function compute_noise_edge(width, track_count)
  return (1 + math.sqrt(width / track_count)) ^ 2
end

--- Shrinks a group's principal directions whose variance exceeds the noise edge.
---@param dominant affetto.PrincipalDirections those directions
---@param noise_edge number
---@param total_variance number after the transform
---@return affetto.GroupTransform
local function fit_group_transform(dominant, noise_edge, total_variance)
  local shrinkage_directions = array.zeros(1, dominant.directions:cols())
  local remaining_variance = dominant.total_variance
  if #dominant.directions > 0 then
    local gains = (noise_edge / dominant.variances) ^ SHRINKAGE_EXPONENT
    shrinkage_directions = dominant.directions * (1 - gains):maximum(0):sqrt()
    remaining_variance = remaining_variance - (dominant.variances * (1 - gains ^ 2)):sum()
  end
  return {
    shrinkage_directions = shrinkage_directions:copy("float32"),
    scale = remaining_variance > 1e-9 and math.sqrt(total_variance / remaining_variance) or 0.0,
  }
end

---@param features affetto.Array tracks x features
---@param feature_groups affetto.Family[]
---@param group_variance number each embedded group's total variance: half the expected squared distance between two tracks. A lower value makes the kernel smoother
---@return affetto.Embedding
function embedding.fit(features, feature_groups, group_variance)
  local fitted = { feature_groups = {} }
  local linear_columns, nonlinear_columns = {}, {}
  for _, group in ipairs(feature_groups) do
    if not group.linear then
      table.insert(fitted.feature_groups, group)
    end
    local offset = #linear_columns + #nonlinear_columns
    for column = offset + 1, offset + group.width do
      table.insert(group.linear and linear_columns or nonlinear_columns, column)
    end
  end
  if #fitted.feature_groups == 0 then
    error("needs a feature group besides the linear ones", 0)
  elseif #linear_columns > 0 then
    fitted.linear_columns, fitted.nonlinear_columns = linear_columns, nonlinear_columns
    features = features:take(nil, nonlinear_columns)
  end
  fitted.quantiles = core.compute_quantiles(features)
  local widths = get_group_widths(fitted)
  local noise_edges = list.map(widths, function(width)
    return compute_noise_edge(width, #features)
  end)
  local dominant =
    core.find_principal_directions(features, fitted.quantiles, widths, array(noise_edges))
  fitted.group_transforms = list.map(dominant, function(directions, index)
    return fit_group_transform(directions, noise_edges[index], group_variance)
  end)
  return fitted
end

--- The columns of the linear groups, if there are any.
---@param fitted affetto.Embedding
---@param features affetto.Array
---@return affetto.Array?
function embedding.select_linear_features(fitted, features)
  if not fitted.linear_columns then
    return nil
  end
  local selected = features:take(nil, fitted.linear_columns):copy("float64")
  return fitted.is_joint and selected * math.sqrt(JOINT_LINEAR_WEIGHT) or selected
end

--- The groups' prior weights, normalised to sum to 1.
---@param fitted affetto.Embedding
---@return affetto.Array
function embedding.compute_default_weights(fitted)
  local weights = array(list.map(fitted.feature_groups, function(group, index)
    local is_varying = fitted.group_transforms[index].scale > 0
    return (group.weight or 1) * (is_varying and 1 or CONSTANT_GROUP_WEIGHT)
  end))
  return weights / weights:sum()
end

--- Converts an embedding, in place, for one kernel over all its groups: each group's squared distance
--- is multiplied by its weight.
---@param fitted affetto.Embedding
function embedding.join_groups(fitted)
  local weights = embedding.compute_default_weights(fitted)
  for index, transform in ipairs(fitted.group_transforms) do
    transform.scale = transform.scale * math.sqrt(weights[index])
  end
  fitted.is_joint = true
end

---@param fitted affetto.Embedding
---@param features affetto.Array tracks x features
---@return affetto.Array
local function select_nonlinear_features(fitted, features)
  local feature_count = #fitted.quantiles + #(fitted.linear_columns or {})
  if features:cols() ~= feature_count then
    error(("was fitted on %d features, but is given %d"):format(feature_count, features:cols()), 0)
  end
  return fitted.nonlinear_columns and features:take(nil, fitted.nonlinear_columns) or features
end

--- The normal scores of the non-linear features.
---@param fitted affetto.Embedding
---@param features affetto.Array tracks x features
---@return affetto.Array
function embedding.compute_scores(fitted, features)
  return core.gaussianise(select_nonlinear_features(fitted, features), fitted.quantiles)
end

--- The embeddings, as float32.
---@param fitted affetto.Embedding
---@param features affetto.Array tracks x features
---@return affetto.Array
function embedding.transform(fitted, features)
  return core.embed(
    select_nonlinear_features(fitted, features),
    fitted.quantiles,
    get_group_widths(fitted),
    fitted.group_transforms
  )
end

--- The Cauchy kernel over all columns.
---@param a affetto.Array
---@param b affetto.Array
---@return affetto.Array
local function compute_joint_similarity(a, b)
  return core.compute_similarity(a, b, { a:cols() }, array.ones(1))
end

--- The similarity of each embedding in `a` to each in `b`: the weighted sum over feature groups of
--- the Cauchy kernel 1 / (1 + squared distance), or for a joint embedding that kernel over all groups.
---@param fitted affetto.Embedding
---@param a affetto.Array
---@param b affetto.Array
---@param group_weights affetto.Array? the default weights, unless given
---@return affetto.Array
function embedding.compute_similarity(fitted, a, b, group_weights)
  if fitted.is_joint then
    return compute_joint_similarity(a, b)
  end
  group_weights = group_weights or embedding.compute_default_weights(fitted)
  return core.compute_similarity(a, b, get_group_widths(fitted), group_weights)
end

--- The categories of the feature groups, and for each a vector that is 1 at its groups.
---@param fitted affetto.Embedding
---@return string[] categories, affetto.Array[] masks
function embedding.list_categories(fitted)
  local categories = list.deduplicate(list.pluck(fitted.feature_groups, "aspect"))
  local masks = list.map(categories, function(category)
    return array(list.map(fitted.feature_groups, function(group)
      return group.aspect == category and 1 or 0
    end))
  end)
  return categories, masks
end

--- Splits the similarity into one term for each category. A joint similarity s = 1 / (1 + d) equals
--- 1 - d s, so a category with the weight w and the part d_c of the distance has the term w - d_c s.
---@param fitted affetto.Embedding
---@param a affetto.Array
---@param b affetto.Array
---@param group_weights affetto.Array
---@return affetto.Array[] terms
function embedding.compute_category_similarities(fitted, a, b, group_weights)
  local _, masks = embedding.list_categories(fitted)
  if not fitted.is_joint then
    return list.map(masks, function(mask)
      return embedding.compute_similarity(fitted, a, b, mask * group_weights)
    end)
  end
  local total_distance = 0 ---@type affetto.Array|number
  local column_groups =
    array(curves.repeat_by_row(list.range(#group_weights), get_group_widths(fitted)))
  local distances = list.map(masks, function(mask)
    local columns = mask:take(column_groups):find()
    local distance = 1 / compute_joint_similarity(a:take(nil, columns), b:take(nil, columns)) - 1
    total_distance = total_distance + distance
    return distance
  end)
  return list.map(masks, function(mask, index)
    return mask:dot(group_weights) - distances[index] / (1 + total_distance)
  end)
end

return embedding
