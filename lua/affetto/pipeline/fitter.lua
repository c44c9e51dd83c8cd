--- Fits the steps of a recipe on a training split. Training, cross-validation and tuning all go
--- through here, so this module alone decides which tracks a step learns from.
local Examples = require("affetto.pipeline.examples")
local errors = require("affetto.util.errors")
local executor = require("affetto.pipeline.executor")
local folds = require("affetto.pipeline.folds")
local list = require("affetto.util.list")
local random = require("affetto.util.random")
local safetensors = require("affetto.io.safetensors")
local targets = require("affetto.targets")

--- A step with its learned state, and the fitted steps that feed it. The recipe's input has no step.
---@class affetto.Fitted
---@field step affetto.Step?
---@field state table?
---@field state_key string? identifies a state that was loaded from a file, so that it need not be digested again
---@field inputs affetto.Fitted[]
---@field in_use affetto.GraphNode? a reference that keeps its stages from being collected

--- The tracks to learn from: all of them, a fold's training set, or an inner fold's.
---@class affetto.TrainingSplit
---@field label string names its random streams
---@field items integer[]
---@field depth integer 0 for all the tracks, 1 for a fold, 2 for an inner fold
---@field outer affetto.TrainingSplit? for an inner fold, the fold that it tunes
---@field fits table<string, affetto.Fit> by key
---@field memos table<string, table>? by key, what a step reuses when refitted with permuted labels

---@class affetto.Fit
---@field fitted affetto.Fitted
---@field output affetto.GraphNode
---@field split affetto.TrainingSplit the deepest one that it depends on
---@field supervised boolean? whether it depends on labels

---@class affetto.FitterOptions
---@field labels affetto.Labels?
---@field target_type affetto.TargetType? static by default
---@field seed integer
---@field transductive boolean? lets unsupervised steps learn from all the tracks

---@class affetto.Fitter: affetto.FitterOptions
---@field source affetto.Source
---@field target_type affetto.TargetType
---@field groups integer[] by track; tracks of one group stay in one fold
---@field pieces integer[] by track; equal for excerpts, versions and duplicates of one piece
---@field rater_counts integer[]? by track
---@field corpora {ids: integer[], names: string[], is_sign: affetto.Array}? for a pool: as in affetto.Examples, for all tracks
---@field all_tracks affetto.TrainingSplit
---@field private prepared_nodes affetto.GraphNode[] referenced so that their values stay in memory
local Fitter = {}
Fitter.__index = Fitter

Fitter.INNER_FOLD_COUNT = 5

---@param source affetto.Source
---@param options affetto.FitterOptions
---@return affetto.Fitter
function Fitter.new(source, options)
  return setmetatable({
    source = source,
    labels = options.labels,
    target_type = options.target_type or targets.get_type(false),
    seed = options.seed,
    transductive = options.transductive,
    groups = source.items,
    pieces = source.items,
    all_tracks = { label = "all", items = source.items, depth = 0, fits = {} },
    prepared_nodes = {},
  }, Fitter)
end

--- A split owns the fits that are made on it.
---@param label string
---@param items integer[]
---@param outer affetto.TrainingSplit?
---@return affetto.TrainingSplit
function Fitter.new_split(label, items, outer)
  return { label = label, items = items, depth = outer and 2 or 1, outer = outer, fits = {} }
end

--- A fold within a training split.
---@class affetto.InnerFold: affetto.Fold
---@field split affetto.TrainingSplit? of its training tracks; clear it to release its fits

--- The folds of the cross-validation inside a training split: fewer than two if it has one group.
---@param split affetto.TrainingSplit
---@param groups integer[] by track
---@return affetto.InnerFold[]
function Fitter:draw_inner_folds(split, groups)
  local seed = random.derive_seed(self.seed, "tuning", split.label)
  local strata = self.target_type.make_strata(self.labels, self.corpora and self.corpora.ids)
  return list.map(
    folds.draw(split.items, groups, Fitter.INNER_FOLD_COUNT, seed, strata),
    function(fold)
      local inner_split = Fitter.new_split(split.label .. "/" .. fold.label, fold.train, split)
      return list.merge(fold, { split = inner_split })
    end
  )
end

--- The inner folds on which class scores are calibrated. If the split has one group, held-out pieces
--- or tracks are the best estimate that is left.
---@param split affetto.TrainingSplit
---@return affetto.InnerFold[]
function Fitter:draw_calibration_folds(split)
  for _, groups in ipairs({ self.groups, self.pieces, self.source.items }) do
    local inner_folds = self:draw_inner_folds(split, groups)
    if #inner_folds > 1 then
      return inner_folds
    end
  end
  error("calibrating class probabilities needs at least two training tracks", 0)
end

--- A view of this fitter with other label values. The split keeps only its unsupervised fits.
---@param values affetto.Array tracks x targets
---@param split affetto.TrainingSplit
---@return affetto.Fitter
function Fitter:replace_labels(values, split)
  split.memos = split.memos or {}
  for key, fit in pairs(split.fits) do
    if fit.supervised then
      split.fits[key] = nil
    end
  end
  local labels = { values = values, ratings = self.labels.ratings }
  return setmetatable({ labels = labels }, { __index = self })
end

--- The split that a step itself learns from, when the recipe is fitted on `split`.
---@private
---@param node affetto.RecipeNode
---@param split affetto.TrainingSplit
---@return affetto.TrainingSplit
function Fitter:select_split(node, split)
  local definition = node.step.definition
  if definition.supervised then
    return split
  elseif not definition.fit or self.transductive then
    return self.all_tracks
  elseif split.outer and not node.tuned then
    return split.outer -- An untuned unsupervised step is fitted once per fold, not per inner fold.
  end
  return split
end

--- A step whose inputs are fitted, and where its own fit is stored: `owner.fits[key]`.
---@class affetto.FitSlot
---@field node affetto.RecipeNode
---@field step affetto.Step
---@field inputs affetto.Fit[]
---@field owner affetto.TrainingSplit
---@field key string

---@private
---@param node affetto.RecipeNode
---@param choice affetto.Choice
---@param split affetto.TrainingSplit
---@return affetto.FitSlot
function Fitter:find_slot(node, choice, split)
  local step, owner = node.step:resolve_tunes(choice), self:select_split(node, split)
  local inputs = list.map(node.inputs, function(input)
    return self:fit(input, choice, split)
  end)
  for _, input in ipairs(inputs) do
    if input.split.depth > owner.depth then
      owner = input.split
    end
  end
  -- Custom steps may differ in nothing but their code, which the definition's address stands for.
  -- The stored fit keeps the definition alive, so the address is not reused.
  local key = safetensors.compute_digest({
    node.label,
    ("%p"):format(step.definition),
    step:identity(),
    list.pluck(list.pluck(inputs, "output"), "key"),
  })
  return { node = node, step = step, inputs = inputs, owner = owner, key = key }
end

---@private
---@param slot affetto.FitSlot
---@return affetto.Examples
function Fitter:make_examples(slot)
  local definition, items = slot.step.definition, slot.owner.items
  local fields = {
    seed = random.derive_seed(self.seed, slot.node.label, slot.owner.label),
    groups = list.take(self.groups, items),
    pieces = list.take(self.pieces, items),
    listeners = self.rater_counts and list.take(self.rater_counts, items),
    others = list.map({ table.unpack(slot.inputs, 2) }, function(input)
      return Examples.new(input.output, items, {})
    end),
  }
  if definition.supervised then
    local labels = self.labels or error(definition.name .. " needs ratings to learn from", 0)
    fields.ratings = labels.values:take(items)
    fields.curves = labels.curves and list.take(labels.curves, items)
    fields.scales = labels.ratings
    if self.target_type.needs_calibration and not slot.owner.outer then
      function fields.list_calibration_folds()
        local row_by_item = list.invert(items)
        return list.map(self:draw_calibration_folds(slot.owner), function(fold)
          return list.take(row_by_item, fold.test)
        end)
      end
    end
    if self.corpora then
      fields.corpus_ids = list.take(self.corpora.ids, items)
      fields.corpus_names, fields.is_sign = self.corpora.names, self.corpora.is_sign
    end
  end
  local memos = slot.owner.memos
  if memos and not slot.node.inputs[1].supervised then
    memos[slot.key] = memos[slot.key] or {}
    fields.memo = memos[slot.key]
  end
  return Examples.new(slot.step:adapt(slot.inputs[1].output), items, fields)
end

---@param slot affetto.FitSlot
---@param state table?
local function store_fit(slot, state)
  slot.owner.fits[slot.key] = {
    fitted = { step = slot.step, state = state, inputs = list.pluck(slot.inputs, "fitted") },
    output = slot.step:connect(list.pluck(slot.inputs, "output"), state),
    split = slot.owner,
    supervised = slot.node.supervised,
  }
end

--- Fits a recipe node and its ancestors, reusing the fits of this split and of wider ones.
---@param node affetto.RecipeNode
---@param choice affetto.Choice
---@param split affetto.TrainingSplit
---@return affetto.Fit
function Fitter:fit(node, choice, split)
  if not node.step then
    self.fitted_input = self.fitted_input or { inputs = {} }
    return { fitted = self.fitted_input, output = self.source.root, split = self.all_tracks }
  end
  local slot = self:find_slot(node, choice, split)
  if not slot.owner.fits[slot.key] then
    store_fit(slot, slot.step.definition.fit and slot.step:learn(self:make_examples(slot)))
  end
  return slot.owner.fits[slot.key]
end

--- Fits in advance those nodes whose steps can be trained as a batch, sharing threads and vector
--- lanes. The results equal those of `fit`, which then finds them stored.
---@param requests {node: affetto.RecipeNode, choice: affetto.Choice, split: affetto.TrainingSplit}[]
function Fitter:fit_batch(requests)
  local pending = {}
  for _, request in ipairs(requests) do
    if request.node.step.definition.fit_all then
      local slot = self:find_slot(request.node, request.choice, request.split)
      if not slot.owner.fits[slot.key] then
        table.insert(pending, slot)
      end
    end
  end
  local batches, definitions = list.group_by(pending, function(slot)
    return slot.step.definition
  end)
  for batch_index, slots in ipairs(batches) do
    local definition = definitions[batch_index]
    local jobs = list.map(slots, function(slot)
      return { examples = self:make_examples(slot), settings = slot.step.settings }
    end)
    local states = errors.call_with_context(definition.name, definition.fit_all, jobs)
    for index, slot in ipairs(slots) do
      store_fit(slot, states[index])
    end
  end
end

--- Each track's observed labels, as rows x targets.
---@param items integer[]
---@return affetto.Array[]
function Fitter:get_observed(items)
  return list.map(items, function(item)
    return self.target_type.get_observed(self.labels, item)
  end)
end

--- A node's predictions of those rows. A static prediction is held constant over time.
---@param output affetto.GraphNode
---@param items integer[]
---@return affetto.Array[]
function Fitter:predict(output, items)
  return list.map(executor.compute_series(output, items), function(series, index)
    return self.target_type.align(series, self.labels, items[index])
  end)
end

--- The stored nodes that feed the first learned, or the first supervised, steps under each choice.
--- Computing them together shares one decoding, or one encoding.
---@param recipe affetto.Recipe
---@param choices affetto.Choice[]
---@param split affetto.TrainingSplit
---@param boundary "learned"|"supervised" the recipe nodes' flag that is set past the frontier
---@return affetto.GraphNode[]
function Fitter:find_frontier(recipe, choices, split, boundary)
  local frontier = {}
  local function visit(node, choice)
    if node[boundary] then
      for _, input in ipairs(node.inputs) do
        visit(input, choice)
      end
      return
    end
    local output = self:fit(node, choice, split).output
    while output.is_transient and output.parents[1] do
      output = output.parents[1]
    end
    if not output.is_transient then
      table.insert(frontier, output)
    end
  end
  for _, choice in ipairs(choices) do
    visit(recipe.output, choice)
  end
  return list.deduplicate(frontier)
end

--- Computes the recipe's unlearned features and `extra_nodes`, decoding each file once.
---@param recipe affetto.Recipe
---@param extra_nodes affetto.GraphNode[]
function Fitter:prepare(recipe, extra_nodes)
  self.prepared_nodes = self:find_frontier(recipe, recipe:choices(), self.all_tracks, "learned")
  local requested = list.concat(self.prepared_nodes, extra_nodes)
  if #requested > 0 then
    executor.run(requested, self.source.items)
  end
end

return Fitter
