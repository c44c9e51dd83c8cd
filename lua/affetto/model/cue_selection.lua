--- Describes each feature category's effect on a prediction by a cue: a measured quantity that is
--- high or low for the track, relative to the training tracks, and that correlates with the effect.
local PROPERTY_CUES = require("affetto.model.cues")
local array = require("affetto.data.array")
local assessment = require("affetto.pipeline.assessment")
local core = require("affetto.core")
local executor = require("affetto.pipeline.executor")
local list = require("affetto.util.list")
local schema = require("affetto.model.schema")

local cue_selection = {}

--- A value is low below this quantile of the training tracks, and high above its complement.
local TAIL_FRACTION = 0.3
local MIN_CORRELATION = 0.2
--- In standard deviations of the target.
local MIN_EFFECT = 0.05
local MAX_REASONS = 3
--- Of the training tracks on which correlations are measured.
local MAX_SAMPLE_SIZE = 400
--- For each category and target. It bounds the state for a feature group of any width.
local MAX_CUES_PER_CATEGORY = 6

--- A cue for one category's effect on one target. It reads either `property` or `column`.
---@class affetto.FittedCue
---@field category string
---@field property string? the name of an audio property
---@field column integer? a column of the learner's input
---@field high string
---@field low string
---@field high_threshold number
---@field low_threshold number
---@field correlation number with the effect, over the training tracks

--- affetto.FittedCue[][], by target.
cue_selection.SCHEMA = schema.list(schema.list(schema.record({
  category = schema.STRING,
  property = schema.optional(schema.STRING),
  column = schema.optional(schema.NON_NEGATIVE_INTEGER),
  high = schema.STRING,
  low = schema.STRING,
  high_threshold = schema.NUMBER,
  low_threshold = schema.NUMBER,
  correlation = schema.NUMBER,
})))

--- Cues, without their thresholds and correlations, and their values on the training tracks.
---@class affetto.CueCandidates
---@field cues table[]
---@field values affetto.Array tracks x cues
---@field sample_scores affetto.Array? the normal scores of the sampled tracks, which all targets share

--- The name of each column of a node; false for one that is learned, and so is not a measurement.
---@param node affetto.GraphNode
---@param item integer any track
---@param group_name string? for columns without names
---@return (string|false)[]
local function list_column_labels(node, item, group_name)
  if node.is_concatenation then
    return list.concat(table.unpack(list.map(node.parents, function(parent, index)
      return list_column_labels(parent, item, node.branches and node.branches[index] or group_name)
    end)))
  end
  local width = node.names and #node.names or executor.compute_matrix(node, { item }):cols()
  return list.map(list.range(width), function(column)
    if node.learned then
      return false
    elseif node.names then
      return node.names[column]
    elseif group_name and width == 1 then
      return group_name
    end
    return ("%sfeature %d"):format(group_name and group_name .. " " or "", column)
  end)
end

--- For each category, the cues on those of its columns that are users' own measurements. The columns
--- of descriptors are too technical to quote.
---@param node affetto.GraphNode the learner's input
---@param items integer[]
---@return table<string, table[]>
local function list_column_cues(node, items)
  local Examples = require("affetto.pipeline.examples") -- Not needed to predict.
  local labels, cues_by_category, offset = list_column_labels(node, items[1]), {}, 0
  for _, group in ipairs(Examples.new(node, items, {}):families()) do
    local declaration = core.descriptor_groups[group.name]
    local is_descriptor = declaration and declaration.width == group.width
    for column = offset + 1, offset + group.width do
      local label = labels[column]
      if label and not is_descriptor then
        cues_by_category[group.aspect] = cues_by_category[group.aspect] or {}
        local cue = { column = column, high = "high " .. label, low = "low " .. label }
        table.insert(cues_by_category[group.aspect], cue)
      end
    end
    offset = offset + group.width
  end
  return cues_by_category
end

--- A category that has no cues of its own, such as a learned code, can be described by any property
--- but the level, to which the model may be invariant.
---@param category string
---@return affetto.PropertyCue[]
local function list_property_cues(category)
  local cues = list.filter(PROPERTY_CUES, function(cue)
    return list.contains(cue.categories, category)
  end)
  if #cues > 0 then
    return cues
  end
  return list.filter(PROPERTY_CUES, function(cue)
    return cue.property ~= "level"
  end)
end

---@param node affetto.GraphNode the learner's input
---@param items integer[]
---@param properties affetto.AudioProperties[]? by track
---@return fun(category: string): affetto.CueCandidates?
local function make_candidate_finder(node, items, properties)
  local column_cues, features = list_column_cues(node, items), nil
  local function find_candidates(category)
    local cues = column_cues[category]
    if cues then
      features = features or executor.compute_matrix(node, items)
      return { cues = cues, values = features:take(nil, list.pluck(cues, "column")) }
    elseif properties then
      cues = list_property_cues(category)
      local names = list.pluck(cues, "property")
      local rows = list.map(properties, function(track_properties)
        return list.take(track_properties, names)
      end)
      return { cues = cues, values = array(rows) }
    end
  end
  local candidates_by_category = {}
  return function(category)
    candidates_by_category[category] = candidates_by_category[category] or find_candidates(category)
    return candidates_by_category[category]
  end
end

--- Each column's normal scores, standardised; 0 if it is constant.
---@param values affetto.Array tracks x cues
---@return affetto.Array
local function compute_scores(values)
  values = values:fill_nan(values:nanmean(1):fill_nan(0))
  local scores = core.gaussianise(values, core.compute_quantiles(values))
  return (scores - scores:mean(1)) / scores:std(1):maximum(1e-6)
end

--- The correlation of each column of standardised scores with a vector; 0 if either is constant.
---@param scores affetto.Array tracks x cues
---@param effects affetto.Array
---@return affetto.Array
local function correlate_columns(scores, effects)
  local standardised = (effects - effects:mean()) / math.max(effects:std(), 1e-12)
  return (scores * standardised:reshape(#effects, 1)):mean(1)
end

--- The candidates that correlate with a category's effect, and in the same direction with the
--- whole prediction.
---@param category string
---@param candidates affetto.CueCandidates
---@param sample integer[] the rows to which the effects belong
---@param effects affetto.Array
---@param total_effects affetto.Array
---@return affetto.FittedCue[]
local function fit_category(category, candidates, sample, effects, total_effects)
  candidates.sample_scores = candidates.sample_scores
    or compute_scores(candidates.values:take(sample))
  local correlations = correlate_columns(candidates.sample_scores, effects):totable()
  local total_correlations = correlate_columns(candidates.sample_scores, total_effects):totable()
  local indices = list.filter(list.range(#correlations), function(index)
    local correlation = correlations[index]
    return math.abs(correlation) >= MIN_CORRELATION and correlation * total_correlations[index] > 0
  end)
  table.sort(indices, function(a, b)
    return math.abs(correlations[a]) > math.abs(correlations[b])
  end)
  return list.map(list.take_first(indices, MAX_CUES_PER_CATEGORY), function(index)
    local cue, values = candidates.cues[index], candidates.values:column(index)
    return {
      category = category,
      property = cue.property,
      column = cue.column,
      high = cue.high,
      low = cue.low,
      high_threshold = math.max(values:quantile(1 - TAIL_FRACTION), cue.midpoint or -math.huge),
      low_threshold = math.min(values:quantile(TAIL_FRACTION), cue.midpoint or math.huge),
      correlation = correlations[index],
    }
  end)
end

--- Each category's effect on one target, as a vector by track.
---@param reasons affetto.Reason[][][] by track and target
---@param target_index integer
---@return table<string, affetto.Array> effects, affetto.Array total_effects
local function collect_effects(reasons, target_index)
  local effects, total_effects = {}, array.zeros(#reasons)
  for row, track_reasons in ipairs(reasons) do
    for _, reason in ipairs(track_reasons[target_index]) do
      effects[reason.aspect] = effects[reason.aspect] or array.zeros(#reasons)
      effects[reason.aspect][row] = reason.effect
      total_effects[row] = total_effects[row] + reason.effect
    end
  end
  return effects, total_effects
end

--- Returns the cues by target, or nil if the learner gives no explanations.
---@param output affetto.GraphNode the model's predictions
---@param items integer[] the training tracks
---@param properties affetto.AudioProperties[]? of those tracks
---@return affetto.FittedCue[][]?
function cue_selection.fit(output, items, properties)
  local sample = array.range(1, #items, math.ceil(#items / MAX_SAMPLE_SIZE)):totable()
  local assessed = assessment.assess(output, list.take(items, sample), true)
  if not (assessed and assessed.reasons) then
    return nil
  end
  local finders = {}
  return list.map(assessed.inputs, function(node, target_index)
    finders[node] = finders[node] or make_candidate_finder(node, items, properties)
    local effects, total_effects = collect_effects(assessed.reasons, target_index)
    local cues = {}
    for _, category in ipairs(list.sort_keys(effects)) do
      local candidates = finders[node](category)
      if candidates then
        list.extend(
          cues,
          fit_category(category, candidates, sample, effects[category], total_effects)
        )
      end
    end
    return cues
  end)
end

--- The phrase of the cue that best accounts for an effect, if any is true of the track.
---@param cues affetto.FittedCue[]
---@param reason affetto.Reason
---@param read_value fun(cue: affetto.FittedCue): number?
---@param is_used table<string, boolean> by phrase
---@return string?
local function select_phrase(cues, reason, read_value, is_used)
  local best_phrase, best_score = nil, 0
  for _, cue in ipairs(cues) do
    -- A saved cue may name a property that this version does not measure.
    local value = cue.category == reason.aspect and read_value(cue)
    if value then
      local phrase, excess
      if reason.effect * cue.correlation > 0 then
        phrase, excess = cue.high, value - cue.high_threshold
      else
        phrase, excess = cue.low, cue.low_threshold - value
      end
      if excess > 0 and not is_used[phrase] then
        local extremity = math.min(excess / (cue.high_threshold - cue.low_threshold), 1)
        local score = math.abs(cue.correlation) * (1 + extremity)
        if score > best_score then
          best_phrase, best_score = phrase, score
        end
      end
    end
  end
  return best_phrase
end

--- The largest effects on one target that have a cue. A reason keeps a cue that its learner gave it.
---@param reasons affetto.Reason[] the largest effect first
---@param cues affetto.FittedCue[]
---@param properties affetto.AudioProperties? of the track
---@param features affetto.Array the learner's input for the track
---@return affetto.Reason[]
function cue_selection.select_reasons(reasons, cues, properties, features)
  local function read_value(cue)
    return cue.column and features[cue.column] or assert(properties)[cue.property]
  end
  local selected, is_used = {}, {}
  for _, reason in ipairs(reasons) do
    if #selected < MAX_REASONS and math.abs(reason.effect) >= MIN_EFFECT then
      local phrase = reason.cue or select_phrase(cues, reason, read_value, is_used)
      if phrase then
        is_used[phrase] = true
        table.insert(selected, list.merge(reason, { cue = phrase }))
      end
    end
  end
  return selected
end

return cue_selection
