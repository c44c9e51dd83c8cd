--- af.load: rebuilds a model from its file, which may be damaged or come from anyone.
local Model = require("affetto.model")
local Source = require("affetto.pipeline.source")
local errors = require("affetto.util.errors")
local files = require("affetto.io.files")
local list = require("affetto.util.list")
local migrations = require("affetto.model.migrations")
local serialisation = require("affetto.model.serialisation")
local step = require("affetto.pipeline.step")
local step_registry = require("affetto.pipeline.step_registry")
local structural_steps = require("affetto.pipeline.structural_steps")
local targets = require("affetto.targets")
local text = require("affetto.util.text")

--- Bounds the paths from the input to a step. Repeatedly joining a step with itself would double
--- the number of columns each time.
local MAX_PATH_COUNT = 4096

--- Pairs the saved steps with the nodes of `recipe` that correspond to them in the graph, from the
--- output upwards.
---@param saved_steps affetto.SavedStep[]
---@param recipe affetto.Recipe
---@return table<affetto.SavedStep, affetto.RecipeNode>
local function match_nodes(saved_steps, recipe)
  -- Tuning for each target saves several fits of one recipe, joined by a step that the recipe lacks.
  local selector_name = structural_steps.pick().definition.name
  local nodes_by_step = {}
  local function match_node(saved, node)
    if not (saved and node and node.step) or nodes_by_step[saved] then
      return
    end
    local is_selector = saved.name == selector_name and not saved.custom
    local is_same_step = saved.name == node.step.definition.name and #saved.inputs == #node.inputs
    if is_selector or is_same_step then
      nodes_by_step[saved] = node
      for index, input in ipairs(saved.inputs) do
        match_node(saved_steps[input], is_selector and node or node.inputs[index])
      end
    end
  end
  match_node(saved_steps[#saved_steps], recipe.output)
  return nodes_by_step
end

--- Finds the af.step of `recipe` that a saved step was made by: by name, then by version, then by
--- the structure of the graph.
---@param saved affetto.SavedStep
---@param recipe affetto.Recipe?
---@param node affetto.RecipeNode? the node of `recipe` that corresponds to `saved`
---@return affetto.StepDefinition? definition, string? message
local function find_custom_definition(saved, recipe, node)
  local quoted_name = text.format_value(saved.name)
  local definitions = list.pluck(list.pluck(recipe and recipe.nodes or {}, "step"), "definition")
  local same_name = list.filter(list.deduplicate(definitions), function(definition)
    return definition.custom and definition.name == saved.name
  end)
  local same_version = list.filter(same_name, function(definition)
    return definition.version == saved.version
  end)
  if #same_name == 0 then
    local message = "needs the code of its Lua step %s: give its recipe with --recipe"
    return nil, message:format(quoted_name)
  elseif #same_version <= 1 then
    return same_version[1] or same_name[1]
  elseif node and node.step.definition.custom then
    return node.step.definition
  end
  local message =
    "its Lua step %s matches %d steps of the recipe: give the recipe that it was trained with"
  return nil, message:format(quoted_name, #same_version)
end

--- Finds a built-in step, or a learner or coder that the user has defined.
---@param saved affetto.SavedStep
---@return affetto.StepDefinition? definition, string? message
local function find_registered_definition(saved)
  local definition, message
  if saved.extension then
    definition = step_registry.extensions[saved.name]
    message = "needs the user-defined step %s: run its definition first, or give it with --recipe"
  else
    definition = step_registry.load_built_in(saved.name)
    message = "has a step %s that this affetto lacks: upgrade to read it"
  end
  if not definition then
    return nil, message:format(text.format_value(saved.name))
  end
  return definition
end

--- Raises unless the steps form a non-empty acyclic graph of bounded size.
---@param saved_steps affetto.SavedStep[]
local function check_graph(saved_steps)
  if #saved_steps == 0 then
    error("it has no steps", 0)
  end
  local path_counts = { [0] = 1 }
  for index, saved in ipairs(saved_steps) do
    local path_count = 0
    for _, input in ipairs(saved.inputs) do
      if not path_counts[input] then
        error(("step %d has the input %d, which must be below %d"):format(index, input, index), 0)
      end
      path_count = path_count + path_counts[input]
    end
    if path_count == 0 then
      error(("step %d has no input"):format(index), 0)
    elseif path_count > MAX_PATH_COUNT then
      local message = "it has too many branches: %d paths lead to step %d, above the limit of %d"
      error(message:format(path_count, index, MAX_PATH_COUNT), 0)
    end
    path_counts[index] = path_count
  end
end

--- Raises if the content is damaged. Returns a message if it is valid, but needs other code.
---@param content table
---@param format_version integer
---@param checksum string of the file's content
---@param recipe affetto.Recipe?
---@return affetto.Model? model, string? message
local function build_model(content, format_version, checksum, recipe)
  local info, saved_steps = serialisation.decode(content, format_version)
  targets.get_type(info.timeline, info.ratings).check_specs(info.ratings or {})
  check_graph(saved_steps)
  local nodes_by_step = recipe and match_nodes(saved_steps, recipe) or {}
  local fitted_steps = { [0] = { inputs = {} } }
  for index, saved in ipairs(saved_steps) do
    local find_definition = saved.custom and find_custom_definition or find_registered_definition
    local definition, message = find_definition(saved, recipe, nodes_by_step[saved])
    if definition then
      message = migrations.upgrade_step(saved, definition, saved_steps)
        or migrations.check_component_versions(saved, definition, format_version)
    end
    if message or not definition then
      return nil, message
    end
    fitted_steps[index] = {
      step = step.new(definition, saved.settings),
      state = serialisation.convert_state(definition, saved.state),
      state_key = saved.state and ("%s %d"):format(checksum, index),
      inputs = list.take(fitted_steps, saved.inputs),
    }
  end
  local model = Model.new(fitted_steps[#saved_steps], info)
  -- Connecting to an empty source checks that the steps and their arrays fit together.
  model.output.in_use = model:connect(Source.from_series({}, info.input))
  return model
end

--- Loads a model that this or any earlier release saved. Loading runs no code from the file.
---@param path string the model file
---@param recipe affetto.Recipe? supplies the code of any steps that were made by af.step
---@return affetto.Model
return function(path, recipe)
  local content, format_version, checksum = serialisation.read(path)
  local ok, result, message = errors.try(build_model, content, format_version, checksum, recipe)
  if not ok then
    message = serialisation.describe_structure_error(result) or ("damaged: %s"):format(result)
  end
  if message then
    files.raise_error(path, message)
  end
  return result
end
