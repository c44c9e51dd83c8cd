--- Analyses the best network on the test pieces: linear discriminant analysis of its hidden units
--- (Table 5, Figure 4), and canonical correlation analysis between its layers (Table 6).
local af = require("affetto")
local curves = require("affetto.data.curves")
local errors = require("affetto.util.errors")
local list = require("affetto.util.list")
local networks = require("affetto.estimators.recurrent")
local sequence_adapter = require("affetto.estimators.sequence_adapter")
local text = require("affetto.util.text")

local MAX_SCATTER_POINTS = 3000
local QUADRANTS =
  { "Q1: aroused, positive", "Q2: aroused, negative", "Q3: calm, negative", "Q4: calm, positive" }
--- Each row's label, and the field of the analysis that it shows.
local STATISTIC_ROWS = {
  { "canonical correlation", "correlations" },
  { "explained variance", "explained" },
  { "Wilks' lambda", "wilks" },
  { "p, textbook", "p" },
  { "p, permuting pieces", "p_permuted" },
}

--- Each layer's activations, and the observed ratings, at the rated time steps.
---@param context coutinho.Context
---@param ensemble affetto.Model
---@param best_member integer
---@return table
local function record_layers(context, ensemble, best_member)
  local fitted = ensemble.output
  local inputs, names = context:compute_inputs(ensemble, context.test)
  local step, state = assert(fitted.step), assert(fitted.state)
  local features, lengths = curves.stack(list.pluck(inputs, "values"))
  local observed = sequence_adapter.align_targets(
    inputs,
    list.take(context.dataset.curves, context.test),
    step.settings
  )
  local rated_rows = curves.find_nonempty_rows(observed):totable()
  local hidden =
    networks.compute_hidden_states(fitted, features, lengths, best_member):take(rated_rows)
  return {
    input = {
      values = sequence_adapter.scale_inputs(features, state):take(rated_rows),
      names = names,
    },
    hidden = {
      values = hidden,
      names = list.map(list.range(hidden:cols()), function(unit)
        return "H" .. unit
      end),
    },
    output = {
      values = step.definition
        .simulate(features, lengths, step.settings, state, best_member)
        :take(rated_rows),
      names = context.target_names,
    },
    observed = observed:take(rated_rows),
    permutation_options = {
      pieces = list.take(curves.repeat_by_row(context.test, lengths), rated_rows),
      seed = context.seed,
    },
  }
end

--- A table of loadings, with the tests of each function below them.
---@param context coutinho.Context
---@param heading {name: string, title: string, prefix: string}
---@param names string[]
---@param loadings affetto.Array
---@param analysis affetto.Canonical
local function add_loadings_table(context, heading, names, loadings, analysis)
  local rows = list.map(names, function(name, index)
    return list.extend({ name }, loadings[index]:totable())
  end)
  for _, statistic in ipairs(STATISTIC_ROWS) do
    rows[#rows + 1] = list.extend({ statistic[1] }, analysis[statistic[2]]:totable())
  end
  context:add_table(
    heading.name,
    heading.title,
    list.extend(
      { "variable" },
      list.map(list.range(loadings:cols()), function(index)
        return heading.prefix .. index
      end)
    ),
    rows
  )
  for _, note in ipairs(analysis.notes) do
    context.writer:print_text(note)
  end
end

---@param analysis affetto.Discriminant
---@param quadrants number[]
---@return affetto.Figure
local function plot_discriminant_scores(analysis, quadrants)
  local stride = math.ceil(#quadrants / MAX_SCATTER_POINTS)
  local has_second_function = analysis.scores:cols() > 1
  local series = {}
  for _, quadrant in ipairs(analysis.classes) do
    local quadrant_rows = list.filter(list.range(#quadrants), function(row)
      return quadrants[row] == quadrant
    end)
    local points = analysis.scores:take(quadrant_rows):slice({ 1, -1, stride })
    series[#series + 1] = {
      x = points:column(1),
      y = has_second_function and points:column(2) or points:column(1) * 0 + quadrant,
      name = QUADRANTS[quadrant],
      colour = quadrant,
    }
  end
  return af.plot.scatter({
    title = "Figure 4. Hidden states on the test pieces, by the listeners' quadrant",
    x_label = "Discriminant function 1",
    y_label = has_second_function and "Discriminant function 2" or "Quadrant",
    series = series,
    width = 860,
    height = 620,
  })
end

---@param context coutinho.Context
---@param layers table
local function analyse_discriminants(context, layers)
  local target_indices = list.invert(context.target_names)
  if not (target_indices.arousal and target_indices.valence) then
    local names = table.concat(context.target_names, ", ")
    error(
      ("quadrants require the targets arousal and valence, but the targets are %s"):format(names),
      0
    )
  end
  local neutral = {
    context.dataset.ratings[target_indices.arousal].neutral,
    context.dataset.ratings[target_indices.valence].neutral,
  }
  if not (neutral[1] and neutral[2]) then
    error("quadrants require the neutral point of each scale: declare it with --scale MIN:MAX", 0)
  end
  local quadrants, notes = af.stats.quadrants(
    layers.observed:column(target_indices.arousal),
    layers.observed:column(target_indices.valence),
    neutral
  )
  local analysis = af.stats.lda(layers.hidden.values, quadrants, layers.permutation_options)
  list.extend(analysis.notes, notes)
  local title =
    "Table 5. Structure matrix: correlations, within quadrants, of hidden units with discriminant functions"
  add_loadings_table(
    context,
    { name = "table5", title = title, prefix = "F" },
    layers.hidden.names,
    analysis.structure,
    analysis
  )
  local counts = list.map(analysis.classes, function(quadrant, index)
    return ("Q%d %d"):format(quadrant, analysis.counts[index])
  end)
  context.writer:print_text(
    "\nTime steps in each quadrant, split at the neutral point: %s.",
    table.concat(counts, ", ")
  )
  context.writer:print_text(
    "The paper's canonical correlations are 0.821 and 0.506, with 99.7% of the variance."
  )
  context.writer:add_figure("figure4", plot_discriminant_scores(analysis, quadrants))
end

---@param context coutinho.Context
---@param layers table
---@param x_layer string
---@param y_layer string
local function analyse_canonical_correlations(context, layers, x_layer, y_layer)
  local analysis =
    af.stats.cca(layers[x_layer].values, layers[y_layer].values, layers.permutation_options)
  local heading = {
    name = ("table6_%s_%s"):format(x_layer, y_layer),
    title = ("Table 6. Canonical loadings, from the %s layer (x) to the %s layer (y)"):format(
      x_layer,
      y_layer
    ),
    prefix = "variate ",
  }
  local names = list.extend(list.extend({}, layers[x_layer].names), layers[y_layer].names)
  add_loadings_table(
    context,
    heading,
    names,
    af.array.stack({ analysis.x_loadings, analysis.y_loadings }),
    analysis
  )
end

---@param context coutinho.Context
---@param ensemble affetto.Model
---@param best_member integer
return function(context, ensemble, best_member)
  local layers = record_layers(context, ensemble, best_member)
  -- An analysis can be undefined, as when all ratings lie in one quadrant. The others still run.
  local function try_analysis(name, analyse, ...)
    local ok, message = errors.try(analyse, context, layers, ...)
    if not ok then
      context.writer:print_text("\nNo %s: %s.", name, text.sanitise(tostring(message)))
    end
  end
  try_analysis("Table 5 or Figure 4", analyse_discriminants)
  try_analysis("first half of Table 6", analyse_canonical_correlations, "input", "hidden")
  try_analysis("second half of Table 6", analyse_canonical_correlations, "hidden", "output")
  context.writer:print_text(
    "\nThe textbook (parametric) p assumes independent time steps, and so is far too small."
  )
  context.writer:print_text(
    "The permutation test permutes whole pieces (%s).",
    text.format_count(#context.test, "test piece")
  )
end
