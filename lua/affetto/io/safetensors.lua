--- Stores plain Lua data that contains arrays in the safetensors format. Reading runs no code.
--- The metadata holds the data as JSON, with {"$array": NAME} in place of each array.
local array = require("affetto.data.array")
local core = require("affetto.core")
local errors = require("affetto.util.errors")
local files = require("affetto.io.files")
local json = require("affetto.io.json")
local list = require("affetto.util.list")

local safetensors = {}

local MAX_HEADER_BYTES, MAX_FILE_BYTES = 1 << 24, 1 << 31

--- Widest first, the order in which arrays are stored: each is then aligned for a reader that maps
--- the file.
local CODES = { "F64", "F32", "BF16" }
local ENCODINGS = {
  F64 = { bytes = 8, write = core.write_array },
  F32 = { bytes = 4, write = core.write_array },
  BF16 = { bytes = 2, write = core.write_bfloat16 },
}
--- Smaller arrays stay F32, which more readers support.
local MIN_BFLOAT16_ELEMENTS = 1 << 16

--- The code of the narrowest type that stores an array without loss.
---@param values affetto.Array
---@return string
local function choose_code(values)
  if values:dtype() == "float64" then
    return "F64"
  end
  local is_large = values:rows() * values:cols() >= MIN_BFLOAT16_ELEMENTS
  return is_large and core.is_bfloat16(values) and "BF16" or "F32"
end

--- The data as JSON with references in place of arrays, and the arrays in order of reference.
---@param data any
---@return string, affetto.Array[]
local function extract_arrays(data)
  local arrays = {}
  local content = json.encode(data, function(value)
    if array.is_array(value) then
      arrays[#arrays + 1] = value
      return { ["$array"] = "array_" .. #arrays }
    elseif value ~= value or value == math.huge or value == -math.huge then
      error(("%s is not plain data, except inside an array"):format(value), 0)
    end
    return value
  end)
  return content, arrays
end

---@param content string
---@param arrays affetto.Array[]
---@param digests string[]? of the arrays, if they are known
---@return string
local function compute_checksum(content, arrays, digests)
  local parts = list.map(arrays, function(values, index)
    local digest = digests and digests[index] or core.compute_digest(values)
    return values:dtype() .. table.concat({ values:shape() }, "x") .. digest
  end)
  return core.compute_digest(content .. table.concat(parts, " "))
end

--- Equal data has equal digests. Raises on anything but plain data and arrays.
---@param data any
---@return string
function safetensors.compute_digest(data)
  return compute_checksum(extract_arrays(data))
end

---@class affetto.FileFormat
---@field name string what the file is, such as "affetto model"
---@field version integer
---@field disposable boolean? whether the file can be regenerated, so that fsync is skipped

--- Serialised data that is ready to be written.
---@class affetto.Packed
---@field header string
---@field arrays affetto.Array[] in the order of their bytes
---@field codes string[] the stored type of each
---@field bytes integer
---@field disposable boolean?

---@param format affetto.FileFormat
---@param data table
---@return affetto.Packed
function safetensors.pack(format, data)
  local content, arrays = extract_arrays(data)
  local header = {
    __metadata__ = {
      format = format.name,
      format_version = tostring(format.version),
      content = content,
      checksum = compute_checksum(content, arrays),
    },
  }
  local codes = list.map(arrays, choose_code)
  local offset, ordered, ordered_codes = 0, {}, {}
  for _, code in ipairs(CODES) do
    for i, values in ipairs(arrays) do
      if codes[i] == code then
        local size = values:rows() * values:cols() * ENCODINGS[code].bytes
        header["array_" .. i] = {
          dtype = code,
          shape = { values:shape() },
          data_offsets = { offset, offset + size },
        }
        table.insert(ordered, values)
        table.insert(ordered_codes, code)
        offset = offset + size
      end
    end
  end
  local encoded = json.encode(header)
  encoded = string.pack("<s8", encoded .. (" "):rep(-#encoded % 8))
  return {
    header = encoded,
    arrays = ordered,
    codes = ordered_codes,
    bytes = #encoded + offset,
    disposable = format.disposable,
  }
end

---@param path string
---@param packed affetto.Packed
function safetensors.write_packed(path, packed)
  if #packed.header > MAX_HEADER_BYTES then
    files.raise_error(path, "cannot write: more than 16 MB of the data is outside arrays")
  elseif packed.bytes > MAX_FILE_BYTES then
    files.raise_error(path, "cannot write: larger than the limit of 2 GB")
  end
  files.write(path, function(file, check)
    check(file:write(packed.header))
    for index, values in ipairs(packed.arrays) do
      check(ENCODINGS[packed.codes[index]].write(values, file))
    end
  end, packed.disposable)
end

---@param path string
---@param format affetto.FileFormat
---@param data table
function safetensors.write(path, format, data)
  safetensors.write_packed(path, safetensors.pack(format, data))
end

--- The arrays may be stored in any order, and must fill the rest of the file exactly.
---@param file file*
---@param header table
---@param start integer the offset of the array data
---@param size integer of the file
---@return affetto.Array[] arrays, string[] digests
local function read_arrays(file, header, start, size)
  local arrays, digests, remaining = {}, {}, size - start
  while header["array_" .. #arrays + 1] do
    local entry = header["array_" .. #arrays + 1]
    local encoding, rows, cols = ENCODINGS[entry.dtype], entry.shape[1], entry.shape[2]
    -- A float, to avoid integer overflow.
    local bytes = (rows + 0.0) * (cols or 1) * encoding.bytes
    local from, to = table.unpack(entry.data_offsets)
    remaining = remaining - bytes
    assert(remaining >= 0 and to - from == bytes and file:seek("set", start + from))
    local values, digest = core.read_tensor(file, entry.dtype, rows, cols)
    table.insert(arrays, (assert(values)))
    table.insert(digests, digest)
  end
  assert(remaining == 0)
  return arrays, digests
end

---@param value any
---@param arrays affetto.Array[]
---@return any
local function insert_arrays(value, arrays)
  if type(value) ~= "table" then
    return value
  elseif value["$array"] then
    return assert(arrays[tonumber(value["$array"]:match("%d+$"))])
  end
  for key, item in pairs(value) do
    value[key] = insert_arrays(item, arrays)
  end
  return value
end

--- Raises if the file is missing, damaged, of another kind or from a later version.
---@param path string
---@param format affetto.FileFormat
---@return table data, integer version
---@return string checksum a digest of the data
function safetensors.read(path, format)
  if files.get_type(path) == "named pipe" then -- Opening a FIFO could block indefinitely.
    files.raise_error(path, "not a regular file")
  end
  local file <close> = files.open(path)
  local size = file:seek("end") or 0
  if size > MAX_FILE_BYTES then
    files.raise_error(path, "larger than the limit of 2 GB")
  end
  file:seek("set")
  local header_length = size >= 8 and string.unpack("<i8", file:read(8)) or -1
  local is_valid_length = header_length > 0 and header_length <= MAX_HEADER_BYTES
  local encoded = is_valid_length and file:read(header_length) or ""
  local header = json.decode(encoded) or {}
  local metadata = header.__metadata__
  if size == 0 then
    files.raise_error(path, "the file is empty")
  elseif type(metadata) ~= "table" or metadata.format ~= format.name then
    local has_our_prefix = encoded:find('^{"__metadata__":{"checksum"') and not metadata
    files.raise_error(
      path,
      has_our_prefix and "damaged: its header is invalid" or "not an " .. format.name
    )
  end
  local version = math.tointeger(tonumber(metadata.format_version))
  if version and version > format.version then
    files.raise_error(
      path,
      ("written in format %d by a later affetto: upgrade to read it"):format(version)
    )
  end
  local ok, data = errors.try(function()
    local arrays, digests = read_arrays(file, header, 8 + header_length, size)
    assert(version and compute_checksum(metadata.content, arrays, digests) == metadata.checksum)
    return insert_arrays(assert(json.decode(metadata.content)), arrays)
  end)
  if data == "not enough memory" then
    files.raise_error(path, data)
  elseif not ok then
    files.raise_error(path, "damaged: it is truncated, or does not match its checksum")
  end
  ---@cast version integer
  return data, version, metadata.checksum
end

return safetensors
