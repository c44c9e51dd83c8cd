--- Reads NumPy's .npy format, versions 1 to 3. Nothing in the file is executed.
local core = require("affetto.core")
local files = require("affetto.io.files")
local list = require("affetto.util.list")
local text = require("affetto.util.text")

local npy = {}

local MAGIC = "\x93NUMPY"
local MAX_HEADER_BYTES = 10000
local LENGTH_FORMAT_BY_VERSION = { "<I2", "<I4", "<I4" }
local IS_SUPPORTED_TYPE =
  list.invert({ "f2", "f4", "f8", "i1", "i2", "i4", "i8", "u1", "u2", "u4", "u8", "b1" })

--- The header: the text of a Python dictionary.
---@param path string
---@param file file*
---@return string
local function read_header(path, file)
  local prefix = file:read(#MAGIC + 2) or ""
  if prefix:find("^PK") then
    files.raise_error(path, "an .npz archive: save one array with numpy.save")
  elseif prefix:sub(1, #MAGIC) ~= MAGIC or #prefix < #MAGIC + 2 then
    files.raise_error(path, "not a .npy file")
  end
  local version = prefix:byte(#MAGIC + 1)
  local length_format = LENGTH_FORMAT_BY_VERSION[version]
  if not length_format then
    files.raise_error(path, ("the .npy version is %d, but must be 1, 2 or 3"):format(version))
  end
  local length_size = string.packsize(length_format)
  local length_bytes = file:read(length_size) or ""
  local length = #length_bytes == length_size and string.unpack(length_format, length_bytes)
  local header = length and length <= MAX_HEADER_BYTES and file:read(length)
  if not header or #header < length then
    files.raise_error(path, "the .npy header is truncated or damaged")
  end
  return (header:gsub("%s+", ""):gsub('"', "'"))
end

--- The lengths of the axes. Beyond two, those of length 1 after the first are dropped.
---@param path string
---@param shape_text string such as "3,4"
---@return number[]
local function parse_shape(path, shape_text)
  local shape = {}
  for digits in shape_text:gmatch("%d+") do
    table.insert(shape, tonumber(digits))
  end
  for axis = #shape, 2, -1 do
    if #shape > 2 and shape[axis] == 1 then
      table.remove(shape, axis)
    end
  end
  if #shape > 2 then
    files.raise_error(path, ("the shape is (%s), but must have one or two axes"):format(shape_text))
  end
  return shape
end

--- Reads a vector or a matrix of floats, integers or booleans, in either byte order, and in C or
--- Fortran order. float16 and float32 give float32, and the other types give float64.
---@param path string a file from numpy.save
---@return affetto.Array
function npy.read(path)
  local file <close> = files.open(path)
  local header = read_header(path, file)
  local descriptor = header:match("'descr':'([^']*)'")
    or header:match("'descr':%[") and "structured"
  local order, shape_text =
    header:match("'fortran_order':(%a+)"), header:match("'shape':%(([%d,L]*)%)")
  if not (descriptor and shape_text and (order == "True" or order == "False")) then
    files.raise_error(path, "the .npy header is truncated or damaged")
  end
  local byte_order, type_code = descriptor:match("^([<>|=]?)(.*)$")
  if not IS_SUPPORTED_TYPE[type_code] then
    local message = "the dtype is %s, but must be a float, an integer or a boolean: save it with"
      .. " astype(float)"
    files.raise_error(path, message:format(text.format_value(descriptor)))
  end
  local shape, size = parse_shape(path, shape_text), tonumber(type_code:sub(2))
  local row_count, column_count = shape[1] or 1, shape[2]
  local expected_bytes = 1.0 * row_count * (column_count or 1) * size
  local data_offset, end_offset = file:seek("cur"), file:seek("end")
  if not (data_offset and file:seek("set", data_offset)) then
    files.raise_error(path, "a .npy file cannot be read from a pipe")
  elseif end_offset - data_offset ~= expected_bytes then
    local message = "the shape (%s) needs %.0f bytes of data, but the file has %d"
    files.raise_error(path, message:format(shape_text, expected_bytes, end_offset - data_offset))
  elseif math.max(row_count, column_count or 1) >= 1 << 31 then
    files.raise_error(path, ("the shape (%s) has an axis of 2^31 or more"):format(shape_text))
  end
  local is_transposed = order == "True" and column_count ~= nil
  if is_transposed then
    row_count, column_count = column_count, row_count
  end
  ---@cast size integer
  local kind = type_code:sub(1, 1):gsub("b", "u")
  local values = core.read_numbers(file, kind, size, byte_order == ">", row_count, column_count)
  if not values then
    files.raise_error(path, "the data cannot be read")
  end
  ---@cast values affetto.Array
  return is_transposed and values:transpose() or values
end

return npy
