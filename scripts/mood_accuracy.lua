--- The agreement of `mood` with the corpora's labels, for out-of-fold predictions of the shipped recipe.
local af = require("affetto")
local argparse = require("argparse")
local list = require("affetto.util.list")
local shipped_training = require("shipped_training")

local FOLD_COUNT, SEED = 5, 1
local EMOTIONS = shipped_training.EMOTION_NAMES
local QUADRANT_BY_MOOD = { happy = "Q1", angry = "Q2", fearful = "Q2", sad = "Q3", tender = "Q4" }
--- By the column `emotion` of Soundtracks, in lower case.
local MOOD_BY_LABEL =
  { happy = "happy", sad = "sad", tender = "tender", anger = "angry", fear = "fearful" }

local parser = argparse("mood_accuracy.lua", "Measures the mood word on Soundtracks and 4Q.")
shipped_training.add_arguments(parser)
local pool = shipped_training.open_pool(parser:parse(arg))
local emotion_columns = list.take(list.invert(list.pluck(pool.ratings, "name")), EMOTIONS)
local labelled = pool:filter(function(track)
  return track.columns.emotion ~= nil or track.columns.quadrant ~= nil
end)

local mood_by_path = {}
local paths = list.pluck(labelled.tracks, "path")
shipped_training.visit_folds(pool, paths, FOLD_COUNT, SEED, function(test_paths, model)
  for index, prediction in ipairs(model:rate_files(test_paths)) do
    mood_by_path[test_paths[index]] = prediction.mood
  end
end)

local matches = {}
---@param criterion string
---@param is_match boolean
local function record_match(criterion, is_match)
  matches[criterion] = matches[criterion] or {}
  table.insert(matches[criterion], is_match and 1 or 0)
end

for index, track in ipairs(labelled.tracks) do
  local predicted = assert(mood_by_path[track.path])
  local ratings = labelled.values[index]:take(emotion_columns)
  local expected_mood = MOOD_BY_LABEL[(track.columns.emotion or ""):lower()]
  if expected_mood then
    record_match(
      "Soundtracks: the emotion that the excerpt was chosen for",
      predicted == expected_mood
    )
  end
  if ratings:isnan():sum() == 0 then
    record_match("Soundtracks: the highest-rated emotion", predicted == EMOTIONS[ratings:argmax()])
  end
  if track.columns.quadrant then
    record_match("4Q: the quadrant", QUADRANT_BY_MOOD[predicted] == track.columns.quadrant)
    record_match("4Q: neutral", predicted == "neutral")
  end
end
for _, criterion in ipairs(list.sort_keys(matches)) do
  local values = af.array(matches[criterion])
  print(("%s (%d tracks): %.3f"):format(criterion, #values, values:mean()))
end
