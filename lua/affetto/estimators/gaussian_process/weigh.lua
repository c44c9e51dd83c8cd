--- af.learn.weigh: the step that sets the prior weight of feature groups.
local GraphNode = require("affetto.pipeline.graph_node")
local list = require("affetto.util.list")
local options = require("affetto.util.options")
local step = require("affetto.pipeline.step")

--- The feature groups of `input`, with the weight of one multiplied by `factor`.
---@param input affetto.GraphNode
---@param group_name string
---@param factor number
---@return affetto.Family[]
local function reweight_group(input, group_name, factor)
  local groups = list.concat(input.families or {})
  local index = list.invert(list.pluck(groups, "name"))[group_name]
  if not index then
    error(("group is %q, but the previous step declares no such group"):format(group_name), 0)
  end
  groups[index] = list.merge(groups[index], { weight = (groups[index].weight or 1) * factor })
  return groups
end

---@class affetto.WeighSettings
---@field by number? the factor that the weights are multiplied by; 1
---@field group string? the name of the one group to scale, among those of af.features.descriptors; all groups

--- Scales the weights of its input's feature groups in the kernel of af.learn.gp. The values pass
--- through unchanged.
---@type fun(settings: affetto.WeighSettings?): affetto.Step
return step.define({
  name = "weigh",
  version = 1,
  inputs = { "vector" },
  options = { by = options.number(1, 1e-3, 1e3), group = options.of_type(nil, "string") },
  connect = function(input, settings, _, identity)
    local traits = { names = input.names, is_concatenation = true }
    if settings.group then
      traits.families = reweight_group(input, settings.group, settings.by)
    else
      traits.weight = settings.by
    end
    return GraphNode.map({ input }, identity, traits, function(inputs)
      return inputs[1]
    end)
  end,
})
