--- Types for declaring what a model file holds. A schema validates a value and converts it between
--- its saved and in-memory forms, so that renaming a field in the code does not change the format.
local array = require("affetto.data.array")
local text = require("affetto.util.text")

local schema = {}

---@class affetto.Schema
---@field convert fun(value: any, path: string, is_saving: boolean?): any raises if `value` has the wrong type; `path` locates it in messages
---@field is_valid? fun(value: any): any for a type whose values need no conversion, whether `convert` accepts one
---@field field string? within a record, the field's in-memory name if it differs from the saved one

---@param path string
---@param value any
---@param expected string
local function raise_type_error(path, value, expected)
  local actual = text.format_value(value)
  if value == nil then
    actual = "missing"
  elseif array.is_array(value) then
    actual = "an array of shape " .. table.concat({ value:shape() }, " x ")
  end
  error(("%s is %s, but must be %s"):format(text.sanitise(path), actual, expected), 0)
end

--- A type whose saved and in-memory forms are the same.
---@param expected string describes the valid values
---@param is_valid fun(value: any): any
---@return affetto.Schema
function schema.make_type(expected, is_valid)
  local function convert(value, path)
    if not is_valid(value) then
      raise_type_error(path, value, expected)
    end
    return value
  end
  return { convert = convert, is_valid = is_valid }
end

---@param lua_type type
---@return affetto.Schema
local function make_lua_type(lua_type)
  return schema.make_type("a " .. lua_type, function(value)
    return type(value) == lua_type
  end)
end

schema.BOOLEAN = make_lua_type("boolean")
schema.NUMBER = make_lua_type("number")
schema.STRING = make_lua_type("string")
--- Plain data that is saved as it is.
schema.TABLE = make_lua_type("table")

schema.NON_NEGATIVE_INTEGER = schema.make_type("a non-negative integer", function(value)
  return type(value) == "number" and math.tointeger(value) and value >= 0
end)
schema.VECTOR = schema.make_type("a vector", function(value)
  return array.is_array(value) and value:is_vector()
end)
schema.MATRIX = schema.make_type("a matrix", function(value)
  return array.is_array(value) and not value:is_vector()
end)

--- A value that is absent or else of `value_type`.
---@param value_type affetto.Schema
---@param absent_value false? what stands for absence; nil by default
---@return affetto.Schema
function schema.optional(value_type, absent_value)
  local function convert(value, path, is_saving)
    if value == absent_value then
      return value
    end
    return value_type.convert(value, path, is_saving)
  end
  local is_valid = value_type.is_valid
    and function(value)
      return value == absent_value or value_type.is_valid(value)
    end
  return { convert = convert, is_valid = is_valid }
end

---@param item_type affetto.Schema
---@return affetto.Schema
function schema.list(item_type)
  local function convert(items, path, is_saving)
    if type(items) ~= "table" or type(next(items)) == "string" then
      raise_type_error(path, items, "a list")
    end
    local converted = {}
    for index = 1, #items do
      converted[index] = item_type.convert(items[index], path .. "[" .. index .. "]", is_saving)
    end
    return converted
  end
  return { convert = convert }
end

--- A table with any keys, and values of one type.
---@param value_type affetto.Schema
---@return affetto.Schema
function schema.map(value_type)
  local function convert(values, path, is_saving)
    local converted = {}
    for key, value in pairs(schema.TABLE.convert(values, path)) do
      converted[key] = value_type.convert(value, path .. "." .. key, is_saving)
    end
    return converted
  end
  return { convert = convert }
end

--- Declares a record's field whose in-memory name differs from its saved name.
---@param in_memory_name string
---@param field_type affetto.Schema
---@return affetto.Schema
function schema.from_field(in_memory_name, field_type)
  return { convert = field_type.convert, is_valid = field_type.is_valid, field = in_memory_name }
end

--- A table with fixed fields. Undeclared fields are neither saved nor loaded.
---@param field_types table<string, affetto.Schema> by saved name
---@return affetto.Schema
function schema.record(field_types)
  local function convert(record, path, is_saving)
    schema.TABLE.convert(record, path)
    local converted = {}
    for saved_name, field_type in pairs(field_types) do
      local source_name, destination_name = saved_name, field_type.field or saved_name
      if is_saving then
        source_name, destination_name = destination_name, source_name
      end
      local value = record[source_name]
      -- Formatting a path for each of a model's thousands of valid fields would slow its loading.
      if not (field_type.is_valid and field_type.is_valid(value)) then
        value = field_type.convert(value, path .. "." .. saved_name, is_saving)
      end
      converted[destination_name] = value
    end
    return converted
  end
  return { convert = convert }
end

--- A record whose undeclared fields are saved and loaded as they are.
---@param field_types table<string, affetto.Schema> by saved name
---@return affetto.Schema
function schema.open_record(field_types)
  local closed_record = schema.record(field_types)
  local is_declared = {}
  for saved_name, field_type in pairs(field_types) do
    is_declared[saved_name] = true
    is_declared[field_type.field or saved_name] = true
  end
  local function convert(record, path, is_saving)
    local converted = closed_record.convert(record, path, is_saving)
    for name, value in pairs(record) do
      if not is_declared[name] then
        converted[name] = value
      end
    end
    return converted
  end
  return { convert = convert }
end

return schema
