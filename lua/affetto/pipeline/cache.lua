--- The disk cache, keyed by the digest of the audio and of every operation applied to it.
--- It only saves time: an entry that cannot be read or written is recomputed.
local Series = require("affetto.data.series")
local cache_storage = require("affetto.pipeline.cache_storage")
local config = require("affetto.config")
local core = require("affetto.core")
local errors = require("affetto.util.errors")
local files = require("affetto.io.files")
local lfs = require("lfs")
local safetensors = require("affetto.io.safetensors")

local cache = {}

---@class affetto.GraphNode
---@field has_metadata_access boolean? whether its function can read a track's id and columns
---@field has_read_metadata boolean? whether a value of it has depended on them

---@type affetto.FileFormat
local FORMAT = { name = "affetto cache entry", version = 1, disposable = true }

---@param key string?
---@return string? path nil if there is no key, or caching is off
---@return string? cache_directory
local function get_entry_path(key)
  local directory = key and config.cache and cache_storage.get_directory()
  if not (key and directory) then
    return nil
  end
  local name = core.compute_digest(key)
  return ("%s/%s/%s.safetensors"):format(directory, name:sub(1, 2), name:sub(3)), directory
end

--- The entry under a key, if it exists and is intact.
---@param key string?
---@return table?
function cache.get(key)
  local path = get_entry_path(key)
  if not (path and files.get_type(path)) then
    return nil
  end
  local ok, entry = errors.try(safetensors.read, path, FORMAT)
  lfs.touch(path) -- Eviction goes by the modification time.
  return ok and entry or nil
end

---@param key string? identifies all that the entry depends on; if nil, nothing is stored
---@param entry table plain data and arrays
function cache.put(key, entry)
  local path, directory = get_entry_path(key)
  if path and directory then
    errors.try(function()
      local packed = safetensors.pack(FORMAT, entry)
      if cache_storage.reserve(directory, packed.bytes) then
        files.make_directory((files.split_path(path)))
        safetensors.write_packed(path, packed)
      end
    end)
  end
end

--- Nil for a value that is not worth caching: what cross-validation fits is used once, and a
--- concatenation is cheap to redo.
---@param node affetto.GraphNode
---@param item integer
---@return string?
local function get_value_key(node, item)
  local info = node.source.info[item]
  if not info or not node.is_cacheable or node.is_transient or node.is_concatenation then
    return nil
  elseif node.learned and not node.source.caches_predictions then
    return nil
  end
  return info.digest .. node.key
end

--- Whether a node or any of its ancestors has a flag.
---@param node affetto.GraphNode
---@param flag "has_metadata_access"|"has_read_metadata"
---@return boolean
local function inherits_flag(node, flag)
  for _, parent in ipairs(node.parents) do
    if inherits_flag(parent, flag) then
      return true
    end
  end
  return node[flag] == true
end

--- Loads data that depends only on a node and a track. If that includes the track's id or columns, it
--- is stored under a key that covers them too. Only computing it shows whether it does, so both keys
--- are tried.
---@param node affetto.GraphNode
---@param item integer
---@param entry_name string distinguishes the entries of one node and track
---@return table?
function cache.load_entry(node, item, entry_name)
  local key = get_value_key(node, item)
  if not key then
    return nil
  end
  local entry = cache.get(key .. entry_name)
  if not entry and inherits_flag(node, "has_metadata_access") then
    entry = cache.get(key .. entry_name .. node.source:digest_metadata(item))
    node.has_read_metadata = node.has_read_metadata or entry ~= nil
  end
  return entry
end

---@param node affetto.GraphNode
---@param item integer
---@param entry_name string
---@param entry table plain data and arrays
function cache.save_entry(node, item, entry_name, entry)
  local key = get_value_key(node, item)
  if key then
    local has_read_metadata = inherits_flag(node, "has_read_metadata")
    local metadata_digest = has_read_metadata and node.source:digest_metadata(item) or ""
    cache.put(key .. entry_name .. metadata_digest, entry)
  end
end

--- Loads a node's value.
---@param node affetto.GraphNode
---@param item integer
---@return affetto.Series?
function cache.load(node, item)
  local entry = cache.load_entry(node, item, "")
  return entry and Series.new(entry.values, entry.rate, entry.start)
end

---@param node affetto.GraphNode
---@param item integer
---@param series affetto.Series
function cache.save(node, item, series)
  local entry = { values = series.values, rate = series.rate, start = series.start }
  cache.save_entry(node, item, "", entry)
end

return cache
