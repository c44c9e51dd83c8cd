--- The intervals, out-of-distribution flags and explanations that accompany static predictions.
local array = require("affetto.data.array")
local cache = require("affetto.pipeline.cache")
local executor = require("affetto.pipeline.executor")
local list = require("affetto.util.list")

local assessment = {}

--- One term of an explanation.
---@class affetto.Reason
---@field aspect string the feature category, such as "rhythm"
---@field effect number its contribution relative to the average training track, in standard deviations of the target
---@field cue string? a measured property of the track that goes with it

--- Each field has a row, or a value, for each track.
---@class affetto.Assessment
---@field low affetto.Array the lower bound of the 90% prediction interval of the raters' mean
---@field high affetto.Array its upper bound
---@field unusual affetto.Array 1 if the track is out of distribution
---@field is_duplicate affetto.Array 1 if its features nearly equal a training track's
---@field reasons affetto.Reason[][][]? by track and rating
---@field inputs affetto.GraphNode[]? by rating, the learner's input; `assessment.assess` adds it

--- The nodes whose predictions this one concatenates, or itself; none unless all can be assessed.
---@param node affetto.GraphNode
---@return affetto.GraphNode[]
local function list_assessable_nodes(node)
  local parts = node.is_concatenation and node.parents or { node }
  for _, part in ipairs(parts) do
    if not part.assess then
      return {}
    end
  end
  return parts
end

--- The nodes that `assessment.assess` reads. Compute them along with the predictions.
---@param node affetto.GraphNode
---@return affetto.GraphNode[]
function assessment.list_inputs(node)
  return list.map(list_assessable_nodes(node), function(part)
    return part.parents[1]
  end)
end

---@param part affetto.GraphNode
---@param items integer[]
---@param explain boolean?
---@return affetto.Assessment
local function assess_part(part, items, explain)
  -- Not executor.compute_matrix, which raises if any other track has failed.
  local features = part.parents[1]
  executor.run({ features }, items)
  return part.assess(array.stack(list.pluck(list.take(features.values, items), "values")), explain)
end

--- Joins the assessments of several learners, whose targets follow each other.
---@param parts affetto.GraphNode[]
---@param assessments affetto.Assessment[] by part
---@param items integer[]
---@param explain boolean?
---@return affetto.Assessment
local function join_assessments(parts, assessments, items, explain)
  local inputs = {}
  for index, part in ipairs(parts) do
    for _ = 1, assessments[index].low:cols() do
      table.insert(inputs, part.parents[1])
    end
  end
  return {
    inputs = inputs,
    low = array.concat(list.pluck(assessments, "low")),
    high = array.concat(list.pluck(assessments, "high")),
    unusual = array.stack(list.pluck(assessments, "unusual")):min(1),
    is_duplicate = array.stack(list.pluck(assessments, "is_duplicate")):max(1),
    reasons = explain and list.map(items, function(_, track)
      local reasons = {}
      for _, part in ipairs(assessments) do
        list.extend(reasons, part.reasons[track])
      end
      return reasons
    end) or nil,
  }
end

--- Nil if the node's learner gives no assessment.
---@param node affetto.GraphNode
---@param items integer[] tracks that have not failed
---@param explain boolean?
---@return affetto.Assessment?
function assessment.assess(node, items, explain)
  local parts = list_assessable_nodes(node)
  if #parts == 0 or #items == 0 then
    return nil
  end
  local assessments = list.map(parts, function(part)
    return assess_part(part, items, explain)
  end)
  return join_assessments(parts, assessments, items, explain)
end

---@param assessed affetto.Assessment
---@param row integer
---@return affetto.Assessment
local function select_row(assessed, row)
  return {
    low = assessed.low:take({ row }),
    high = assessed.high:take({ row }),
    unusual = assessed.unusual:take({ row }),
    is_duplicate = assessed.is_duplicate:take({ row }),
    reasons = assessed.reasons and { assessed.reasons[row] },
  }
end

--- One learner's assessment of each track, from the cache if it is there.
---@param part affetto.GraphNode
---@param items integer[]
---@param explain boolean?
---@return table<integer, affetto.Assessment>
local function load_or_assess(part, items, explain)
  local entry_name, by_item = explain and "explanation" or "assessment", {}
  local missing_items = list.filter(items, function(item)
    by_item[item] = cache.load_entry(part, item, entry_name)
    return not by_item[item]
  end)
  for _, batch in ipairs(executor.split_batches(part, missing_items)) do
    local assessed = assess_part(part, batch, explain)
    for row, item in ipairs(batch) do
      by_item[item] = select_row(assessed, row)
      cache.save_entry(part, item, entry_name, by_item[item])
    end
  end
  return by_item
end

--- A trained model's assessment of each track alone, which does not depend on the other tracks.
--- Empty if the node's learner gives none.
---@param node affetto.GraphNode
---@param items integer[] tracks that have not failed
---@param explain boolean?
---@return table<integer, affetto.Assessment> by track index
function assessment.assess_tracks(node, items, explain)
  local parts, by_item = list_assessable_nodes(node), {}
  local part_assessments = list.map(parts, function(part)
    return load_or_assess(part, items, explain)
  end)
  for _, item in ipairs(#parts > 0 and items or {}) do
    by_item[item] = join_assessments(parts, list.pluck(part_assessments, item), { item }, explain)
  end
  return by_item
end

--- "raised by a clear pulse, a bright sound; lowered by a minor key"
---@param reasons affetto.Reason[] each with a cue
---@return string
function assessment.format_reasons(reasons)
  local directions, verbs = list.group_by(reasons, function(reason)
    return reason.effect > 0 and "raised by " or "lowered by "
  end)
  local clauses = list.map(directions, function(direction, index)
    return verbs[index] .. table.concat(list.pluck(direction, "cue"), ", ")
  end)
  return #clauses > 0 and table.concat(clauses, "; ") or "nothing stands out"
end

return assessment
