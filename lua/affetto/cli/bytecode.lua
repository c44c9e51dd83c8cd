--- Loads modules from the bytecode that `make` precompiles, since compiling them is most of the
--- program's start-up time. A bytecode file is named by the digest of its source, so a module that
--- was edited after the build is compiled as usual.
local core = require("affetto.core")

local bytecode = {}

--- In a Lua 5.4 binary chunk, the chunk name follows the header and the main function's upvalue
--- count. It is stored as its length plus 1, and then its bytes.
local HEADER_BYTES = 32
local EMPTY_NAME_BYTES = 1

--- Encodes a size as a binary chunk does: big-endian in base 128, with bit 7 set in the last byte.
---@param size integer
---@return string
local function encode_size(size)
  local encoded = string.char(size & 0x7f | 0x80)
  while size >= 0x80 do
    size = size >> 7
    encoded = string.char(size & 0x7f) .. encoded
  end
  return encoded
end

--- `load` ignores its chunk name for bytecode, and the source's path is not known until the program
--- is installed. Error messages and `help` need that path.
---@param chunk string bytecode whose chunk name is empty
---@param name string
---@return string
local function set_chunk_name(chunk, name)
  local body = chunk:sub(HEADER_BYTES + EMPTY_NAME_BYTES + 1)
  return chunk:sub(1, HEADER_BYTES) .. encode_size(#name + 1) .. name .. body
end

---@param path string
---@return string?
local function read_file(path)
  local file <close> = io.open(path, "rb")
  return file and file:read("a")
end

---@param directory string
---@param source string
---@return string
local function get_bytecode_path(directory, source)
  return ("%s/%s.luac"):format(directory, core.compute_digest(source))
end

--- Writes the bytecode of a Lua file into `directory`.
---@param source_path string
---@param directory string
function bytecode.compile_file(source_path, directory)
  local source = assert(read_file(source_path))
  local chunk, message = load(source, "", "t")
  if not chunk then
    error(("%s: %s"):format(source_path, message), 0)
  end
  require("affetto.io.files").write(get_bytecode_path(directory, source), string.dump(chunk), true)
end

--- Returns an entry for `package.searchers` that finds the modules whose bytecode is in `directory`.
---@param directory string
---@return fun(module_name: string): function?, string?
function bytecode.make_searcher(directory)
  return function(module_name)
    local source_path = package.searchpath(module_name, package.path)
    local source = source_path and read_file(source_path)
    local chunk = source and read_file(get_bytecode_path(directory, source))
    if not chunk then
      return nil
    end
    return load(set_chunk_name(chunk, "@" .. source_path), module_name, "b"), source_path
  end
end

--- Makes `require` try the bytecode that is installed beside the core, before the Lua source.
function bytecode.install_searcher()
  local core_path = assert(package.searchpath("affetto.core", package.cpath))
  table.insert(package.searchers, 2, bytecode.make_searcher(core_path:match("^.*/") .. "bytecode"))
end

return bytecode
