--- Audio fingerprints: grouping tracks that share audio, and recognising a model's training audio.
local GraphNode = require("affetto.pipeline.graph_node")
local Series = require("affetto.data.series")
local array = require("affetto.data.array")
local core = require("affetto.core")
local list = require("affetto.util.list")

local fingerprints = {}

--- The node of audio fingerprints. Compute it along with the features. Saved models hold its values,
--- so a change to them needs a new model format.
---@param source affetto.Source
---@return affetto.GraphNode
function fingerprints.connect(source)
  local rate, size = 22050, 1024
  -- DC offset removal leaves these bands unchanged. With it, the features share the resampler.
  return source.root
    :add_stage("remove_dc", {})
    :resample(rate)
    :add_stage(
      "spectrum",
      { window = size, size = size, hop = size / 2 },
      { kind = "series", is_transient = true }
    )
    :add_stage(
      "mel",
      { rate = rate, size = size, bands = 25, low = 200, high = 3000 },
      { is_transient = true }
    )
    :add_stage("fingerprint", {})
end

--- For each track, the first track with the same music: the same bytes, or 5 s of shared audio.
---@param node affetto.GraphNode
---@return integer[]
function fingerprints.group_duplicates(node)
  local source = node.source
  local full_fingerprints = list.pluck(list.take(node.values, source.items), "values")
  local first_members, first_by_digest = core.group_duplicates(full_fingerprints), {}
  for item, info in ipairs(source.info) do
    first_by_digest[info.digest] = first_by_digest[info.digest] or item
    first_members[item] = first_members[first_by_digest[info.digest]]
  end
  return first_members
end

--- The compact fingerprints of some tracks, concatenated: what a model stores of its training audio.
---@param node affetto.GraphNode
---@param items integer[]
---@return affetto.Array
function fingerprints.compact(node, items)
  local compact = list.map(list.take(node.values, items), function(series)
    return series.values:slice({ 1, -1, core.FINGERPRINT_STRIDE })
  end)
  return array.stack(compact):flatten()
end

--- A node that is 1 for each track that shares audio with `reference`, and otherwise 0.
---@param node affetto.GraphNode
---@param reference affetto.Array compact fingerprints
---@return affetto.GraphNode
function fingerprints.connect_matches(node, reference)
  local identity = { name = "match_fingerprints", reference = core.compute_digest(reference) }
  local traits = { kind = "vector", learned = true }
  return GraphNode.map({ node }, identity, traits, function(inputs)
    local is_match = core.match_fingerprints(list.pluck(inputs[1], "values"), reference)
    return list.map(is_match:totable(), function(value)
      return Series.new(array({ value }))
    end)
  end)
end

return fingerprints
