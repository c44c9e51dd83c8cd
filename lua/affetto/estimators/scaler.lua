--- Per-column scaling of the inputs and targets of time-varying learners.
local core = require("affetto.core")
local schema = require("affetto.model.schema")

local scaler = {}

--- "standard" gives zero mean and unit variance, and "min_max" the range 0 to 1.
---@alias affetto.ScalingMethod "standard"|"min_max"

--- scaled = (value - offset) / scale. Each field has one element per column.
---@class affetto.Scaler
---@field mean affetto.Array imputed for missing values
---@field offset affetto.Array
---@field scale affetto.Array 0 for a constant column

scaler.SCHEMA =
  schema.record({ mean = schema.VECTOR, offset = schema.VECTOR, scale = schema.VECTOR })

--- A column is constant if its scale is below this fraction of its mean: float32 rounding error.
local MIN_RELATIVE_SCALE = 1e-7
local NAN = 0 / 0

---@param values affetto.Array rows x columns; NaN where missing
---@param method affetto.ScalingMethod? "standard" by default
---@return affetto.Scaler
function scaler.fit(values, method)
  local statistics = core.compute_imputed_statistics(values)
  local mean, offset, scale = statistics[1]:copy(), statistics[1]:copy(), statistics[2]
  if method == "min_max" then
    offset = statistics[3]:copy()
    scale = statistics[4] - offset
  end
  local is_not_finite = (scale - scale):isnan() -- Infinity minus infinity is NaN.
  if is_not_finite:max() > 0 then
    error(("column %d holds an infinite value"):format(is_not_finite:argmax()), 0)
  end
  local is_varying = scale:greater(mean:abs() * MIN_RELATIVE_SCALE)
  return { mean = mean, offset = offset, scale = scale * is_varying }
end

--- A column that was constant in training carries no information, so it is mapped to 0.
---@param fitted affetto.Scaler
---@param values affetto.Array
---@param fill affetto.Array? by column, replaces NaN before scaling; by default, NaN is kept
---@return affetto.Array
function scaler.transform(fitted, values, fill)
  local inverse_scale = (fitted.scale:greater(0) / fitted.scale):fill_nan(0)
  return core.scale_columns(values, fill or inverse_scale + NAN, fitted.offset, inverse_scale)
end

---@param fitted affetto.Scaler
---@param scaled affetto.Array
---@return affetto.Array
function scaler.inverse_transform(fitted, scaled)
  return scaled * fitted.scale + fitted.offset
end

return scaler
