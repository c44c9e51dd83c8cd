--- Fits text into a number of terminal columns.
local text_width = {}

local ELLIPSIS = "…"
--- The main ranges of code points that are two columns wide: Hangul, CJK, full-width forms and emoji.
local WIDE_RANGES = {
  { 0x1100, 0x115F },
  { 0x2E80, 0xA4CF },
  { 0xAC00, 0xD7A3 },
  { 0xF900, 0xFAFF },
  { 0xFF00, 0xFF60 },
  { 0x1F300, 0x3FFFF },
}

---@param code_point integer
---@return integer
local function measure_character(code_point)
  for _, range in ipairs(WIDE_RANGES) do
    if code_point < range[1] then
      break
    elseif code_point <= range[2] then
      return 2
    end
  end
  return 1
end

---@param value string valid UTF-8
---@return integer column_count
function text_width.measure(value)
  if not value:find("[\128-\255]") then
    return #value
  end
  local width = 0
  for _, code_point in utf8.codes(value) do
    width = width + measure_character(code_point)
  end
  return width
end

--- Appends spaces up to `width` columns.
---@param value string
---@param width integer
---@return string
function text_width.pad(value, width)
  return value .. (" "):rep(width - text_width.measure(value))
end

--- The longest prefix that fits in `width` columns.
---@param value string
---@param width integer
---@return string
local function take_prefix(value, width)
  for offset, code_point in utf8.codes(value) do
    width = width - measure_character(code_point)
    if width < 0 then
      return value:sub(1, offset - 1)
    end
  end
  return value
end

--- The longest suffix that fits in `width` columns.
---@param value string
---@param width integer
---@return string
local function take_suffix(value, width)
  local excess = text_width.measure(value) - width
  for offset, code_point in utf8.codes(value) do
    if excess <= 0 then
      return value:sub(offset)
    end
    excess = excess - measure_character(code_point)
  end
  return ""
end

--- Replaces the middle of a text that is wider than `width` with an ellipsis.
---@param value string
---@param width integer
---@return string
function text_width.elide(value, width)
  if text_width.measure(value) <= width then
    return value
  end
  return take_prefix(value, width // 2) .. ELLIPSIS .. take_suffix(value, (width - 1) // 2)
end

--- Shortens a path to `width` columns: first its directories, and then the middle of its file name.
---@param path string
---@param width integer
---@return string
function text_width.elide_path(path, width)
  local file_name = path:match("[^/]*$")
  if text_width.measure(path) <= width then
    return path
  elseif text_width.measure(file_name) < width then
    return ELLIPSIS .. take_suffix(path, width - 1)
  end
  return text_width.elide(file_name, width)
end

--- Packs units into lines of at most `width` columns, with a space between those on one line. A unit
--- that is wider than a line is elided.
---@param units string[]
---@param width integer
---@return string[] lines
function text_width.wrap(units, width)
  local lines = {}
  for _, unit in ipairs(units) do
    local joined = #lines > 0 and lines[#lines] .. " " .. unit
    if joined and text_width.measure(joined) <= width then
      lines[#lines] = joined
    else
      table.insert(lines, text_width.elide(unit, width))
    end
  end
  return lines
end

return text_width
