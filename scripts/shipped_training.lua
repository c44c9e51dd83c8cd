--- The training set and the recipe of the shipped static model.
local Experiment = require("affetto.evaluation.experiment")
local af = require("affetto")
local default_recipes = require("affetto.recipes.default")
local folds = require("affetto.pipeline.folds")
local list = require("affetto.util.list")

local shipped_training = {}

local BIPOLAR = { min = -1, max = 1 }
local UNIPOLAR = { min = 0, max = 1, neutral = 0 }

shipped_training.EMOTION_NAMES = { "happy", "sad", "tender", "angry", "fearful" }

--- It excludes the level, since a user's copy of a recording may have any gain.
---@param pool affetto.Dataset
---@return table
function shipped_training.make_recipe(pool)
  return { name = "shipped", default_recipes.default(pool, true) }
end

---@class affetto.CorpusDirectories
---@field deam string
---@field emotify string
---@field soundtracks string
---@field quadrants string

--- Adds the arguments that make an affetto.CorpusDirectories to a script's parser.
---@param parser any
function shipped_training.add_arguments(parser)
  parser:argument("deam", "DEAM's directory.")
  parser:argument("emotify", "Emotify's directory.")
  parser:argument("soundtracks", "The directory of Soundtracks.")
  parser:argument("quadrants", "4Q's directory.")
end

--- Soundtracks without its perceived tension, which would take the name of Emotify's felt one.
---@param directory string
---@return affetto.Dataset
local function open_soundtracks(directory)
  local dataset = af.dataset(directory)
  local index_by_name = list.invert(list.pluck(dataset.ratings, "name"))
  local indices =
    list.take(index_by_name, list.concat({ "arousal", "valence" }, shipped_training.EMOTION_NAMES))
  return dataset:on_scales(indices, list.take(dataset.ratings, indices))
end

--- The targets are arousal, valence, the nine GEMS emotions and the five perceived ones.
---@param directories affetto.CorpusDirectories
---@return affetto.Dataset
function shipped_training.open_pool(directories)
  local scales = { arousal = BIPOLAR, valence = BIPOLAR }
  for _, name in ipairs(shipped_training.EMOTION_NAMES) do
    scales[name] = UNIPOLAR
  end
  return af.pool({
    directories.deam,
    directories.emotify,
    open_soundtracks(directories.soundtracks),
    directories.quadrants,
  }, { scales = scales })
end

---@param pool affetto.Dataset
---@param seed integer
---@return affetto.Model
function shipped_training.fit_model(pool, seed)
  return af.train(shipped_training.make_recipe(pool), pool, { seed = seed })
end

--- Divides some of the pool's files into folds by artist or album. Calls `visit` with each fold's
--- files, and a model of the pool without their groups.
---@param pool affetto.Dataset
---@param paths string[]
---@param fold_count integer
---@param seed integer
---@param visit fun(test_paths: string[], model: affetto.Model)
function shipped_training.visit_folds(pool, paths, fold_count, seed, visit)
  local pool_groups = Experiment.new(shipped_training.make_recipe(pool), pool, {}).grouping.groups
  local group_by_path = {}
  for index, track in ipairs(pool.tracks) do
    group_by_path[track.path] = pool_groups[index]
  end
  local groups = list.take(group_by_path, paths)
  for _, fold in ipairs(folds.draw(list.range(#paths), groups, fold_count, seed)) do
    local is_test_group = list.invert(list.take(groups, fold.test))
    local training_pool = pool:filter(function(track)
      return not is_test_group[group_by_path[track.path]]
    end)
    visit(list.take(paths, fold.test), shipped_training.fit_model(training_pool, seed))
  end
end

return shipped_training
