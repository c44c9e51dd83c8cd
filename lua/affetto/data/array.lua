--- Vectors and matrices of numbers. `af.array({{1, 2}, {3, 4}})` makes one from a table.
local core = require("affetto.core")
local list = require("affetto.util.list")
local options = require("affetto.util.options")

---@class affetto.array
---@overload fun(values: table, dtype: affetto.Dtype?): affetto.Array
local array = { stack = core.stack, concat = core.concat } --[[@as affetto.array]]

---@class affetto.Array
local Array = core.array_methods
local metatable = core.array_metatable

--- Whether a value is an array.
---@param value any
---@return boolean
function array.is_array(value)
  return getmetatable(value) == metatable
end

--- A new array from a list of numbers, a list of rows or another array.
---@param values table|affetto.Array
---@param dtype affetto.Dtype? float64 unless given, or the array's own
---@return affetto.Array
function array.new(values, dtype)
  return array.is_array(values) and values:copy(dtype) or core.from_table(values, dtype)
end

--- A vector of `rows` zeros, or a matrix.
---@param rows integer
---@param cols integer?
---@param dtype affetto.Dtype?
---@return affetto.Array
function array.zeros(rows, cols, dtype)
  return core.zeros(rows, cols, dtype)
end

--- A vector of `rows` ones, or a matrix.
---@param rows integer
---@param cols integer?
---@param dtype affetto.Dtype?
---@return affetto.Array
function array.ones(rows, cols, dtype)
  return core.zeros(rows, cols, dtype) + 1
end

--- first, first + step, ... up to last.
---@param first number
---@param last number
---@param step number? 1 unless given
---@return affetto.Array
function array.range(first, last, step)
  step = step or 1
  if step == 0 then
    error("range: the step cannot be 0", 2)
  end
  local count = math.max(0, math.floor((last - first) / step + 1e-9) + 1)
  return core.fill_range(core.zeros(count)) * step + first
end

---@class affetto.RandomOptions
---@field seed integer? equal seeds give equal numbers; 1
---@field distribution "uniform"|"normal"|nil uniform on [0, 1), or standard normal
---@field dtype affetto.Dtype? the element type; float64

local RANDOM_OPTIONS = {
  seed = options.integer(1, 0),
  distribution = options.one_of("uniform", { "uniform", "normal" }),
  dtype = options.one_of("float64", { "float32", "float64" }),
}

--- A vector of `rows` seeded pseudorandom numbers, or a matrix.
---@param rows integer
---@param cols integer?
---@param user_options affetto.RandomOptions?
---@return affetto.Array
function array.random(rows, cols, user_options)
  local settings = options.check("random", user_options, RANDOM_OPTIONS)
  return core.fill_random(
    core.zeros(rows, cols, settings.dtype),
    settings.seed,
    settings.distribution
  )
end

--- A new array with `transform` applied to each number.
---@param transform fun(value: number): number
---@return affetto.Array
function Array:map(transform)
  local mapped = self:copy()
  local flat = mapped:flatten()
  for i = 1, #flat do
    flat[i] = transform(flat[i])
  end
  return mapped
end

--- A copy with each number clamped to low..high.
---@param low number|affetto.Array
---@param high number|affetto.Array
---@return affetto.Array
function Array:clip(low, high)
  return self:maximum(low):minimum(high)
end

metatable.__unm = Array.negate

---@param self affetto.Array
function metatable.__pairs(self)
  return function(_, index)
    if index < #self then
      return index + 1, self[index + 1]
    end
  end,
    self,
    0
end

local PRINTED_EDGE_COUNT = 4

--- The indices to print, with false in place of the elided middle.
---@param count integer
---@return (integer|false)[]
local function list_printed_indices(count)
  if count <= 2 * PRINTED_EDGE_COUNT + 2 then
    return list.range(count)
  end
  local indices = list.range(PRINTED_EDGE_COUNT) --[[@as (integer|false)[] ]]
  indices[PRINTED_EDGE_COUNT + 1] = false
  for i = count - PRINTED_EDGE_COUNT + 1, count do
    indices[#indices + 1] = i
  end
  return indices
end

---@param self affetto.Array
---@return string
function metatable.__tostring(self)
  local matrix, cells, width = self:reshape(self:rows(), self:cols()), {}, 0
  for i, row in ipairs(list_printed_indices(self:rows())) do
    cells[i] = list.map(list_printed_indices(self:cols()), function(col)
      local value = row and col and matrix[row][col]
      local cell = "..."
      if value then
        cell = value ~= value and "nan" or ("%.5g"):format(value)
      end
      width = math.max(width, #cell)
      return cell
    end)
  end
  local lines = { ("array %s %s"):format(table.concat({ self:shape() }, " x "), self:dtype()) }
  if self:cols() > 0 then
    for _, row in ipairs(cells) do
      lines[#lines + 1] = (("%" .. width + 2 .. "s"):rep(#row)):format(table.unpack(row))
    end
  end
  return table.concat(lines, "\n")
end

return setmetatable(array --[[@as table]], {
  __call = function(_, values, dtype)
    return array.new(values, dtype)
  end,
}) --[[@as affetto.array]]
