--- Structural steps, which recipes, tuning and models insert to join graph nodes.
local GraphNode = require("affetto.pipeline.graph_node")
local Series = require("affetto.data.series")
local array = require("affetto.data.array")
local list = require("affetto.util.list")
local options = require("affetto.util.options")
local step = require("affetto.pipeline.step")

local structural_steps = {}

local IS_TIME_SERIES = { series = true, timeline = true }

--- A node that passes each parent's vectors to `transform` as one matrix [tracks x features]. It must
--- return a matrix with one row per track.
---@param parents affetto.GraphNode[]
---@param identity table
---@param traits affetto.NodeTraits
---@param transform fun(...: affetto.Array): affetto.Array
---@return affetto.GraphNode
function structural_steps.map_matrix(parents, identity, traits, transform)
  traits = list.merge(traits, { transform_matrices = transform })
  return GraphNode.map(parents, identity, traits, function(inputs, items)
    local matrices = list.map(inputs, function(series)
      return array.stack(list.pluck(series, "values"))
    end)
    local result = transform(table.unpack(matrices))
    return list.map(items, function(_, row)
      return Series.new(result[row])
    end)
  end)
end

---@param parts affetto.Series[]
---@return affetto.Series
local function concatenate_series(parts)
  local first, row_count = parts[1], math.maxinteger
  for _, part in ipairs(parts) do
    if math.abs(part.rate - first.rate) > 1e-9 or math.abs(part.start - first.start) > 1e-9 then
      error("join: series can be joined only if their rows have the same times", 0)
    end
    row_count = math.min(row_count, #part.values)
  end
  local values = list.map(parts, function(part)
    return #part.values == row_count and part.values or part.values:slice({ 1, row_count })
  end)
  return Series.new(array.concat(values), first.rate, first.start)
end

--- Concatenates the columns of nodes with the same row times. The columns keep their names if all have some.
---@param parents affetto.GraphNode[]
---@param branch_names string[]? prefixed to the column names if those are not unique
---@return affetto.GraphNode
function structural_steps.concatenate(parents, branch_names)
  local names, prefixed_names = {}, {}
  local is_transient, all_named = false, true
  for index, parent in ipairs(parents) do
    is_transient = is_transient or parent.is_transient
    all_named = all_named and parent.names ~= nil
    for _, name in ipairs(parent.names or {}) do
      names[#names + 1] = name
      prefixed_names[#prefixed_names + 1] = branch_names and branch_names[index] .. "_" .. name
        or name
    end
  end
  names = #list.deduplicate(names) < #names and prefixed_names or names
  local kind = IS_TIME_SERIES[parents[1].kind] and "series" or "vector"
  local traits = {
    kind = kind,
    names = all_named and names or nil,
    is_transient = is_transient,
    is_concatenation = true,
    branches = branch_names,
    is_rowwise = true,
  }
  return GraphNode.map(
    parents,
    { name = "join", families = branch_names },
    traits,
    function(inputs, items)
      return list.map(items, function(_, index)
        return concatenate_series(list.pluck(inputs, index))
      end)
    end
  )
end

--- Predicted ratings may join vectors, as features for a later learner.
local join_steps = {}
for kind, inputs in pairs({ series = { "series", "timeline" }, vector = { "vector", "ratings" } }) do
  join_steps[kind] = step.define({
    name = "join_" .. kind,
    version = 1,
    inputs = inputs,
    output = kind,
    joins = true,
    options = { families = options.list_of(nil, options.of_type(nil, "string")) },
    lookahead_seconds = function()
      return kind == "series" and 0 or math.huge
    end,
    connect = function(parents, settings)
      return structural_steps.concatenate(parents, settings.families)
    end,
  })
end

--- The step that ends a branch.
---@param branch_names string[]
---@param kinds affetto.Kind[] the chains' output kinds
---@return affetto.Step
function structural_steps.join(branch_names, kinds)
  return join_steps[IS_TIME_SERIES[kinds[1]] and "series" or "vector"]({ families = branch_names })
end

--- Concatenates the predictions of several models.
structural_steps.together = step.define({
  name = "together",
  version = 1,
  inputs = { "ratings" },
  joins = true,
  options = {},
  connect = function(parents, _, _, identity)
    local traits = { kind = "ratings", is_concatenation = true }
    return structural_steps.map_matrix(parents, identity, traits, function(...)
      return array.concat({ ... })
    end)
  end,
})

--- Takes target i from parent inputs[i], after tuning has chosen settings for each target.
structural_steps.pick = step.define({
  name = "pick",
  version = 1,
  inputs = { "ratings", "timeline" },
  joins = true,
  options = { inputs = options.list_of(nil, options.integer(nil, 1)) },
  connect = function(parents, settings, _, identity)
    return GraphNode.map(parents, identity, {}, function(inputs)
      return list.map(inputs[1], function(first, track)
        local columns = list.map(settings.inputs, function(input, rating)
          return inputs[input][track]:at(first:times()):take(nil, { rating })
        end)
        return Series.new(array.concat(columns), first.rate, first.start)
      end)
    end)
  end,
})

return structural_steps
