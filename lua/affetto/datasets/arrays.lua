--- Array helpers for ragged and missing ratings.
local array = require("affetto.data.array")
local curves = require("affetto.data.curves")
local list = require("affetto.util.list")

local arrays = {}

local NAN = 0 / 0
--- What to add to a value to drop it, and to keep it.
---@type number[]
local MASK_OFFSETS = { NAN, 0 }

--- 1, 2, ..., each repeated as often as its entry in `lengths` says.
---@param lengths integer[]
---@return affetto.Array
function arrays.repeat_indices(lengths)
  return array(curves.repeat_by_row(list.range(#lengths), lengths))
end

--- Whether the indices are 1, 2, ..., so that taking them reorders nothing.
---@param indices number[]
---@return boolean
function arrays.is_identity(indices)
  for expected, index in ipairs(indices) do
    if index ~= expected then
      return false
    end
  end
  return true
end

--- A copy of a vector with NaN wherever `keep` is 0.
---@param values affetto.Array
---@param keep affetto.Array 0 or 1 for each value
---@return affetto.Array
function arrays.apply_mask(values, keep)
  return values + array(MASK_OFFSETS):take(keep + 1)
end

return arrays
