--- The recommended recipes. Each is built for a dataset; `ignore_gain` excludes the files' overall level.
local features = require("affetto.features")
local groups = require("affetto.features.descriptors.groups")
local learn = require("affetto.estimators")
local recipe = require("affetto.pipeline.recipe")
local sparse = require("affetto.estimators.sparse")
local time_varying = require("affetto.recipes.time_varying")

---@type table<string, fun(dataset: affetto.Dataset?, ignore_gain: boolean?): table>
local recipes = {}

--- The weight of the spectro-temporal modulation spectrum in a pool. On each of DEAM, Emotify,
--- Soundtracks and 4Q alone, the marginal likelihood gives this group the most weight.
local RIPPLES_WEIGHT = 4

---@param dataset affetto.Dataset?
---@return boolean
local function has_classes(dataset)
  return dataset ~= nil and dataset.target_type.name == "categorical"
end

---@param dataset affetto.Dataset
---@param ignore_gain boolean?
---@return table
local function make_time_varying_default(dataset, ignore_gain)
  if not dataset:has_audio_input() then
    return time_varying.recipes.gru(dataset)
  end
  local sections = features.sections({ level = not ignore_gain })
  return {
    recipe.branch({
      sections,
      time_varying.add_table_features(features.momentary({ causal = false }), dataset),
    }),
    learn.follow(),
  }
end

--- The extended groups improve valence across corpora, and classes. On one corpus's ratings, their
--- effect is mixed.
---@param dataset affetto.Dataset?
---@param ignore_gain boolean?
---@return affetto.Step|affetto.Step[]
local function make_track_descriptors(dataset, ignore_gain)
  local level = not ignore_gain
  if has_classes(dataset) then
    return features.descriptors({ groups = groups.EXTENDED_NAMES, level = level })
  elseif dataset and dataset.corpora then
    return {
      features.descriptors({ groups = groups.EXTENDED_NAMES, level = level }),
      learn.weigh({ group = "ripples", by = RIPPLES_WEIGHT }),
    }
  end
  return features.descriptors({ level = level })
end

--- The other chains of `thorough` take most of its time, and have only been shown to help with ratings.
---@param dataset affetto.Dataset?
---@param ignore_gain boolean?
---@return table
local function make_thorough_classifier(dataset, ignore_gain)
  return {
    recipe.branch({
      descriptors = make_track_descriptors(dataset, ignore_gain),
      sonority = {
        ignore_gain and features.even_gain() or {},
        features.harmony(),
        features.summary(),
        learn.weigh({ by = 2 }),
      },
      experts = {
        features.descriptors({ groups = groups.EXTENDED_NAMES, level = false }),
        learn.transfer({ model = "experts" }),
        learn.weigh({ by = 8 }),
      },
    }),
    learn.gp(),
  }
end

function recipes.default(dataset, ignore_gain)
  if dataset and dataset.target_type.is_time_varying then
    return make_time_varying_default(dataset, ignore_gain)
  end
  return { make_track_descriptors(dataset, ignore_gain), learn.gp() }
end

function recipes.thorough(dataset, ignore_gain)
  if dataset and dataset.target_type.is_time_varying then
    return make_time_varying_default(dataset, ignore_gain)
  elseif has_classes(dataset) then
    return make_thorough_classifier(dataset, ignore_gain)
  end
  local normalise_gain = ignore_gain and features.even_gain() or {}
  local level = not ignore_gain
  local function summarise(measures)
    return { normalise_gain, measures, features.summary() }
  end
  local function transfer_from(model)
    return {
      features.descriptors({ level = false }),
      learn.transfer({ model = model }),
      learn.weigh({ by = 2 }),
    }
  end
  return {
    recipe.branch({
      descriptors = make_track_descriptors(dataset, ignore_gain),
      sections = { features.sections({ level = level }), learn.bag() },
      psychoacoustics = {
        recipe.branch({ summarise(features.psychoacoustic()), summarise(features.roughness()) }),
        learn.weigh({ by = 0.3 }),
      },
      sonority = { summarise(features.harmony()), learn.weigh({ by = 2 }) },
      patterns = {
        normalise_gain,
        features.log_mel(),
        sparse.patches(),
        sparse.kmeans({ scaling = "whiten" }),
        sparse.pool({ max_over = { 1, 20 } }),
      },
      affect = transfer_from("affect"),
      gems = transfer_from("gems"),
    }),
    learn.gp(),
  }
end

--- The interpretable baseline. The user's features replace the summary set.
function recipes.linear(dataset, ignore_gain)
  if dataset and dataset.target_type.is_time_varying then
    error(
      "linear predicts static targets: for time-varying ones, use the recipe stepwise or arx",
      0
    )
  elseif dataset and dataset.features then
    return { learn.ridge() }
  end
  return { features.track_summary({ level = not ignore_gain }), learn.ridge() }
end

--- It predicts two rows ahead, so that even interpolated predictions depend on earlier audio alone.
function recipes.causal(dataset, ignore_gain)
  if dataset and not dataset:has_audio_input() then
    return { learn.gru({ ahead = 1 }) }
  end
  return {
    ignore_gain and features.causal_gain() or {},
    time_varying.add_table_features(features.momentary(), dataset),
    learn.gru({ ahead = 2 }),
  }
end

--- The recipe of `affetto listen`. It is causal, and never depends on gain.
function recipes.live()
  local descriptors =
    features.trailing_descriptors({ groups = groups.EXTENDED_NAMES, level = false })
  return { recipe.branch({ features.momentary(), descriptors }), learn.live() }
end

return recipes
