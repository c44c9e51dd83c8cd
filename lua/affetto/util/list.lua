--- Functional helpers for lists and tables.
local list = {}

--- 1, 2, ..., count.
---@param count integer
---@return integer[]
function list.range(count)
  local numbers = {}
  for i = 1, count do
    numbers[i] = i
  end
  return numbers
end

---@generic T, U
---@param items T[]
---@param transform fun(item: T, index: integer): U
---@return U[]
function list.map(items, transform)
  local mapped = {}
  for i, item in ipairs(items) do
    mapped[i] = transform(item, i)
  end
  return mapped
end

---@generic T
---@param items T[]
---@param predicate fun(item: T): any
---@return T[]
function list.filter(items, predicate)
  local matching = {}
  for _, item in ipairs(items) do
    if predicate(item) then
      matching[#matching + 1] = item
    end
  end
  return matching
end

---@param items any[]
---@param value any
---@return boolean
function list.contains(items, value)
  for _, item in ipairs(items) do
    if item == value then
      return true
    end
  end
  return false
end

--- One field of each item.
---@param items table[]
---@param field any
---@return any[]
function list.pluck(items, field)
  local values = {}
  for i, item in ipairs(items) do
    values[i] = item[field]
  end
  return values
end

--- The values under each of the keys.
---@param values table
---@param keys any[]
---@return any[]
function list.take(values, keys)
  local taken = {}
  for i, key in ipairs(keys) do
    taken[i] = values[key]
  end
  return taken
end

--- Appends `more` to the end of `items`, and returns `items`.
---@generic T
---@param items T[]
---@param more T[]
---@return T[]
function list.extend(items, more)
  return table.move(more, 1, #more, #items + 1, items)
end

--- A new list of the items of all the lists, in order.
---@generic T
---@param ... T[]
---@return T[]
function list.concat(...)
  local items = {}
  for _, more in ipairs({ ... }) do
    list.extend(items, more)
  end
  return items
end

--- A shallow copy of `base`, with the fields of `overrides` replacing its own.
---@param base table
---@param overrides table
---@return table
function list.merge(base, overrides)
  local merged = {}
  for _, fields in ipairs({ base, overrides }) do
    for key, value in pairs(fields) do
      merged[key] = value
    end
  end
  return merged
end

--- At most `count` items, from the start.
---@generic T
---@param items T[]
---@param count integer
---@return T[]
function list.take_first(items, count)
  return table.move(items, 1, math.min(count, #items), 1, {})
end

--- Consecutive chunks of at most `size` items.
---@generic T
---@param items T[]
---@param size integer
---@return T[][]
function list.split_chunks(items, size)
  local chunks = {}
  for first = 1, #items, size do
    chunks[#chunks + 1] = table.move(items, first, math.min(first + size - 1, #items), 1, {})
  end
  return chunks
end

--- Items with the same key, in order of first appearance; and the keys.
---@generic T
---@param items T[]
---@param get_key fun(item: T): any
---@return T[][] groups, any[] keys
function list.group_by(items, get_key)
  local groups, keys, by_key = {}, {}, {}
  for _, item in ipairs(items) do
    local key = get_key(item)
    if not by_key[key] then
      by_key[key] = {}
      groups[#groups + 1] = by_key[key]
      keys[#keys + 1] = key
    end
    table.insert(by_key[key], item)
  end
  return groups, keys
end

--- The items without duplicates, in order of first appearance.
---@generic T
---@param items T[]
---@return T[]
function list.deduplicate(items)
  local seen = {}
  return list.filter(items, function(item)
    local is_new = not seen[item]
    seen[item] = true
    return is_new
  end)
end

--- Maps each item to the index of its first occurrence, so it also serves as a set.
---@param items any[]
---@return table
function list.invert(items)
  local indices = {}
  for i, item in ipairs(items) do
    indices[item] = indices[item] or i
  end
  return indices
end

--- The keys of a table, sorted.
---@generic K
---@param map table<K, any>
---@return K[]
function list.sort_keys(map)
  local keys = {}
  for key in pairs(map) do
    keys[#keys + 1] = key
  end
  table.sort(keys)
  return keys
end

return list
