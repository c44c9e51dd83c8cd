--- A node of the lazy computation graph: the value of one point in a recipe, for each track of a
--- source. Creating a node computes nothing; executor.lua does that on demand. Nodes with equal keys
--- are one object, so branches share their common work.
local config = require("affetto.config")
local core = require("affetto.core")
local list = require("affetto.util.list")
local safetensors = require("affetto.io.safetensors")

--- The type of a value. "ratings" is a static prediction, and "timeline" a time-varying one.
---@alias affetto.Kind "audio"|"series"|"vector"|"ratings"|"timeline"

---@class affetto.NodeTraits
---@field kind affetto.Kind? defaults to the first parent's
---@field names string[]? of the columns
---@field is_transient boolean? too large to store, so recomputed whenever it is needed
---@field learned boolean? depends on fitted state
---@field families affetto.Family[]? the feature groups of its columns
---@field is_concatenation boolean? its columns are those of its parents, concatenated
---@field branches string[]? for a concatenation, the parents' branch names
---@field weight number? for a concatenation, a factor on the weights of the parents' feature groups
---@field is_rowwise boolean? each row depends on its parents' rows of that index alone, so it can be streamed
---@field is_batch_invariant boolean? a track's value and assessment are bit for bit the same in any batch
---@field open_stream? fun(): affetto.BlockTransform for a transform that carries state between blocks
---@field transform_matrices? fun(...: affetto.Array): affetto.Array for vectors, the transform of the parents' tracks x features
---@field assess? fun(features: affetto.Array, explain: boolean?): affetto.Assessment of its predictions, from its parent's values

--- Maps each parent's values for a batch of tracks to the node's own.
---@alias affetto.Transform fun(inputs: affetto.Series[][], items: integer[]): affetto.Series[]

--- Maps each parent's new rows of a stream, possibly none, to the node's own. A `start` is the time
--- of the first row of the whole stream.
---@alias affetto.BlockTransform fun(blocks: affetto.Series[], is_last: boolean): affetto.Series

---@class affetto.GraphNode: affetto.NodeTraits
---@field source affetto.Source
---@field parents affetto.GraphNode[]
---@field key string a digest of everything that the values depend on, except the audio
---@field kind affetto.Kind
---@field is_transient boolean
---@field learned boolean
---@field is_cacheable boolean false if `key` does not identify the values across runs
---@field stage userdata? the C stage that computes it from its parent
---@field transform affetto.Transform? the Lua function that computes it, if no stage does
---@field values table<integer, affetto.Series> the stored values, by track index
---@field matrix affetto.Array? for a root of vectors that were given as one matrix, that matrix
local GraphNode = {}
GraphNode.__index = GraphNode

local COPIED_TRAITS = {
  "names",
  "families",
  "is_concatenation",
  "branches",
  "weight",
  "assess",
  "is_rowwise",
  "is_batch_invariant",
  "open_stream",
  "transform_matrices",
}

--- Stages are immutable and some are slow to construct, so sources share those still in use.
local stages_by_key = setmetatable({}, { __mode = "v" }) ---@type table<string, userdata>

---@param source affetto.Source
---@param key string
---@param kind affetto.Kind
---@return affetto.GraphNode
function GraphNode.new_root(source, key, kind)
  return setmetatable({
    source = source,
    parents = {},
    key = key,
    kind = kind,
    values = {},
    is_transient = kind == "audio",
    learned = false,
    is_cacheable = true,
  }, GraphNode)
end

--- The node with this identity and these parents, created unless the source already has it.
---@param parents affetto.GraphNode[]
---@param identity table plain data that identifies the operation
---@param traits affetto.NodeTraits
---@param initialise fun(node: affetto.GraphNode) sets the stage or transform of a new node
---@return affetto.GraphNode
local function intern_node(parents, identity, traits, initialise)
  local source = parents[1].source
  local key = safetensors.compute_digest({
    identity,
    list.pluck(parents, "key"),
    core.compute_digest(table.concat(traits.names or {}, "\n")),
  })
  local node = source.nodes[key]
  if node then
    return node
  end
  node = GraphNode.new_root(source, key, traits.kind or parents[1].kind)
  node.parents = parents
  for _, trait in ipairs(COPIED_TRAITS) do
    node[trait] = traits[trait]
  end
  node.is_transient = node.is_transient or traits.is_transient == true
  node.learned = traits.learned == true
  for _, parent in ipairs(parents) do
    node.learned = node.learned or parent.learned
    node.is_cacheable = node.is_cacheable and parent.is_cacheable
  end
  initialise(node)
  source.nodes[key] = node
  return node
end

--- The child node that applies one of the core's stages.
---@param name string
---@param settings table
---@param traits affetto.NodeTraits?
---@return affetto.GraphNode
function GraphNode:add_stage(name, settings, traits)
  local stage_type = core.stages[name]
  return intern_node({ self }, { name, stage_type.version, settings }, traits or {}, function(node)
    node.stage = stages_by_key[node.key] or stage_type.new(settings)
    stages_by_key[node.key] = node.stage
  end)
end

--- Stops caching this node and its descendants.
function GraphNode:disable_caching()
  self.is_cacheable = false
  for _, node in pairs(self.source.nodes) do
    if node.is_cacheable and list.invert(node.parents)[self] then
      node:disable_caching()
    end
  end
end

---@param sample_rate number in Hz
---@return affetto.GraphNode
function GraphNode:resample(sample_rate)
  return self:add_stage("resample", { min_rate = sample_rate + 0.0, max_rate = sample_rate + 0.0 })
end

--- The node that applies a Lua function to batches of tracks. Each track's result must depend on
--- that track alone. The key includes the release, since a release may change the function.
---@param parents affetto.GraphNode[]
---@param identity table plain data; if its field `anonymous` is set, results are never cached
---@param traits affetto.NodeTraits
---@param transform affetto.Transform
---@return affetto.GraphNode
function GraphNode.map(parents, identity, traits, transform)
  return intern_node(parents, { "lua", config.version, identity }, traits, function(node)
    node.transform = transform
    node.is_cacheable = node.is_cacheable and identity.anonymous == nil
  end)
end

return GraphNode
