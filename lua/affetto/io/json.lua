--- JSON with sorted keys and exact numbers, so that equal data always gives equal text.
--- (The JSON libraries write only 14 digits, and keys in an order that changes with each run.)
local core = require("affetto.core")

local json = { encode = core.encode_json }

local NAN = 0 / 0

--- Returns nil unless the text is one JSON object or array. null becomes nil.
---@param source string
---@return table?
function json.decode(source)
  local value = core.decode_json(source:find("^\u{FEFF}") and source:sub(4) or source)
  return type(value) == "table" and value or nil
end

--- The value in a file. null becomes NaN in a list, and nil elsewhere. Raises, with the line, unless
--- the file holds one JSON value.
---@param path string
---@return any
function json.read(path)
  local source = require("affetto.io.text_file").read(path)
  local value, message, parsed_length = core.decode_json(source, NAN)
  if message then
    local _, newline_count = source:sub(1, math.max(0, parsed_length - 1)):gsub("\n", "")
    local cause = message:gsub("^%a+ error: ", ""):gsub("%.?\n$", "")
    local location = ("%s:%d"):format(path, newline_count + 1)
    require("affetto.io.files").raise_error(location, "not valid JSON: " .. cause)
  end
  return value
end

return json
