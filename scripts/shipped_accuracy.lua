--- The figures of docs/results.md for the shipped static model, refitted inside every fold.
local af = require("affetto")
local argparse = require("argparse")
local list = require("affetto.util.list")
local shipped_training = require("shipped_training")
local tabulate = require("affetto.io.tabulate")

local METRICS = { "r", "rmse", "coverage", "auc", "macro_f1" }

local parser = argparse("shipped_accuracy.lua", "Scores the shipped static model on its corpora.")
shipped_training.add_arguments(parser)
parser:option("--only", "Run only this part."):choices({ "folds", "leave-corpus-out" })
parser:option("--seeds", "The number of seeds of the folds.", "5"):convert(tonumber)
local arguments = parser:parse(arg)

---@class affetto.ScoreRow
---@field labels string[] the corpus and the target
---@field scores table<string, number> by metric

---@param result affetto.Result of a pool
---@return affetto.ScoreRow[]
local function list_score_rows(result)
  local rows = {}
  for _, corpus in ipairs(result.corpora) do
    local by_target = corpus.scores.ratings
    local function add_row(name, scores)
      table.insert(rows, { labels = { corpus.dataset.name, name }, scores = scores })
    end
    for _, name in ipairs(corpus.scores.names) do
      add_row(name, by_target[name])
    end
    if by_target.happy then
      local emotion_scores = list.take(by_target, shipped_training.EMOTION_NAMES)
      add_row("five emotions", { r = af.array(list.pluck(emotion_scores, "r")):mean() })
    end
    add_row("mean", corpus.scores.mean)
  end
  return rows
end

--- Prints each metric's mean over the runs, and its range if there are several.
---@param title string
---@param runs affetto.ScoreRow[][]
local function print_scores(title, runs)
  local cells = list.map(runs[1], function(row, row_index)
    local scores_by_run = list.pluck(list.pluck(runs, row_index), "scores")
    return list.concat(
      row.labels,
      list.map(METRICS, function(metric)
        if not row.scores[metric] then
          return "-"
        end
        local values = af.array(list.pluck(scores_by_run, metric))
        local range = (" (%.3f to %.3f)"):format(values:min(), values:max())
        return ("%.4f"):format(values:mean()) .. (#runs > 1 and range or "")
      end)
    )
  end)
  print(title)
  print(tabulate.render("table", list.concat({ "corpus", "target" }, METRICS), cells))
  io.stdout:flush()
end

local pool = shipped_training.open_pool(arguments)
local recipe = shipped_training.make_recipe(pool)
if arguments.only ~= "folds" then
  local result = af.evaluate(recipe, pool, { leave_corpus_out = true })
  print_scores("Each corpus left out", { list_score_rows(result) })
end
if arguments.only ~= "leave-corpus-out" then
  local runs = {}
  for seed = 1, arguments.seeds do
    runs[seed] = list_score_rows(af.evaluate(recipe, pool, { seed = seed }))
    print_scores(("10 folds by artist or album, seeds 1 to %d"):format(seed), runs)
  end
end
