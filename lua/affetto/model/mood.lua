--- One word for a track: the strongest of its five basic emotions, or "neutral".
local list = require("affetto.util.list")

local mood = {}

--- The basic emotion that the music expresses most, or "neutral".
---@alias affetto.Mood "happy"|"sad"|"tender"|"angry"|"fearful"|"neutral"

local EMOTIONS = { "happy", "sad", "tender", "angry", "fearful" }
mood.NAMES = list.concat(EMOTIONS, { "neutral" })

--- The side of neutral on which each emotion is preferred. Sad music has none, since raters often
--- find it pleasant. The predictions of anger and fear are close, and arousal decides between them.
local SIGNS = {
  happy = { valence = 1 },
  sad = {},
  tender = { valence = 1 },
  angry = { valence = -1 },
  fearful = { valence = -1, arousal = -1 },
}
local DIMENSIONS = { "valence", "arousal" }
--- The strongest emotion's score must exceed this.
local MIN_SCORE = 0.125

--- The columns of the five emotions. Nil if one is missing, or if a target is itself named "mood".
---@param specs affetto.Rating[]
---@return integer[]?
function mood.find_columns(specs)
  local indices, columns = list.invert(list.pluck(specs, "name")), {}
  if indices.mood then
    return nil
  end
  for index, emotion in ipairs(EMOTIONS) do
    if not indices[emotion] then
      return nil
    end
    columns[index] = indices[emotion]
  end
  return columns
end

--- How far the predicted valence and arousal lie on the wrong side of neutral for an emotion, in
--- half scales. A dimension without a declared scale is ignored.
---@param emotion string
---@param specs affetto.Rating[]
---@param values affetto.Array
---@param indices table<string, integer> each target's column, by name
---@return number
local function compute_contradiction(emotion, specs, values, indices)
  local contradiction = 0
  for _, dimension in ipairs(DIMENSIONS) do
    local sign, spec = SIGNS[emotion][dimension], specs[indices[dimension]]
    if sign and spec and spec.min then
      local neutral = spec.neutral or (spec.min + spec.max) / 2
      local deviation = (values[indices[dimension]] - neutral) / ((spec.max - spec.min) / 2)
      contradiction = contradiction + math.max(0, -sign * deviation)
    end
  end
  return contradiction
end

--- An emotion's score is its intensity, as a fraction of its scale, minus any contradiction.
---@param specs affetto.Rating[]
---@param values affetto.Array one track's predictions
---@param ranges ({min: number, max: number}|false)[]? the training ranges, for targets without a declared scale
---@return affetto.Mood? nil unless the targets include the five emotions
function mood.classify(specs, values, ranges)
  local columns = mood.find_columns(specs)
  if not columns then
    return nil
  end
  local indices = list.invert(list.pluck(specs, "name"))
  local strongest, max_score = "neutral", MIN_SCORE
  for index, column in ipairs(columns) do
    local min, max = specs[column].min, specs[column].max
    if not min and ranges and ranges[column] then
      min, max = ranges[column].min, ranges[column].max
    end
    if min and max > min then
      local intensity = (values[column] - min) / (max - min)
      local score = intensity - compute_contradiction(EMOTIONS[index], specs, values, indices)
      if score > max_score then
        strongest, max_score = EMOTIONS[index], score
      end
    end
  end
  return strongest
end

return mood
