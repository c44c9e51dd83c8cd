--- Rebuilds the shipped models from the four corpora. shipped_accuracy.lua scores the static one.
local af = require("affetto")
local argparse = require("argparse")
local executor = require("affetto.pipeline.executor")
local fingerprints = require("affetto.pipeline.fingerprints")
local list = require("affetto.util.list")
local pretrained_experts = require("affetto.estimators.gaussian_process.pretrained_experts")
local serialisation = require("affetto.model.serialisation")
local shipped_timeline = require("affetto.recipes.shipped_timeline")
local shipped_training = require("shipped_training")

local SEED = 1

--- The length of each corpus's part of the fingerprints of a model of the whole pool.
---@param pool affetto.Dataset its tracks are ordered by corpus
---@return integer[]
local function measure_fingerprint_lengths(pool)
  local source = pool:make_source()
  local node = fingerprints.connect(source)
  executor.run({ node }, source.items)
  local items_by_corpus = list.group_by(source.items, function(item)
    return pool.tracks[item].corpus
  end)
  return list.map(items_by_corpus, function(items)
    assert(items[#items] - items[1] + 1 == #items, "a corpus's tracks are not consecutive")
    return #fingerprints.compact(node, items)
  end)
end

local parser = argparse("ship_models.lua", "Rebuilds the models in lua/affetto/model/pretrained.")
shipped_training.add_arguments(parser)
local directories = parser:parse(arg)

local pool = shipped_training.open_pool(directories)
local affect_model = shipped_training.fit_model(pool, SEED)
local affect_path = serialisation.get_pretrained_path("affect")
affect_model:save(affect_path)
print("Saved " .. affect_path)

local experts_path = serialisation.get_pretrained_path("experts")
pretrained_experts.save(affect_model, measure_fingerprint_lengths(pool), experts_path)
print("Saved " .. experts_path)

local timeline_path = serialisation.get_pretrained_path("timeline")
local deam = af.dataset(directories.deam, { timeline = true })
shipped_timeline.fit_and_save(affect_model, deam, timeline_path)
print("Saved " .. timeline_path)

local live_script = assert(package.searchpath("ship_live_model", package.path))
assert(loadfile(live_script))(directories.deam)
