--- Evaluates graph nodes: from memory, from the cache, or by computing what is missing.
--- Each connected tree of C stages runs as one graph on all threads, with Lua transforms between.
local Series = require("affetto.data.series")
local array = require("affetto.data.array")
local cache = require("affetto.pipeline.cache")
local core = require("affetto.core")
local list = require("affetto.util.list")
local progress = require("affetto.util.progress")
local random = require("affetto.util.random")

local executor = {}

--- Tracks per call of a Lua transform. It is fixed, so that rounding cannot depend on --jobs.
local BATCH_SIZE = 64
--- The duration of audio whose transient values, such as samples or patches, are held at once.
local MAX_TRANSIENT_SECONDS = 600
--- Tracks per call of a transform of matrices, where no per-track values are needed.
local MATRIX_BATCH_SIZE = 1024
local ASSUMED_TRACK_SECONDS = 60
local IS_PREDICTION = { ratings = true, timeline = true }

--- Values by node and track index, for one chunk of tracks.
---@alias affetto.Values table<affetto.GraphNode, table<integer, affetto.Series>>

--- Lookups fall back to the values that a node stores.
---@return affetto.Values
local function create_value_table()
  return setmetatable({}, {
    __index = function(values, node)
      values[node] = setmetatable({}, { __index = node.values })
      return values[node]
    end,
  })
end

--- The nodes that must be computed for one track, parents first.
---@param requested affetto.GraphNode[]
---@param item integer
---@param values affetto.Values receives the cache hits
---@return affetto.GraphNode[]
local function find_missing_nodes(requested, item, values)
  local missing, visited = {}, {}
  local function visit(node)
    if visited[node] then
      return
    end
    visited[node] = true
    values[node][item] = values[node][item] or cache.load(node, item)
    if not values[node][item] then
      for _, parent in ipairs(node.parents) do
        visit(parent)
      end
      table.insert(missing, node)
    end
  end
  for _, node in ipairs(requested) do
    visit(node)
  end
  return missing
end

--- The set of nodes whose values Lua reads: those requested, and the inputs of Lua transforms.
---@param requested affetto.GraphNode[]
---@param nodes affetto.GraphNode[]
---@return table<affetto.GraphNode, any>
function executor.find_lua_inputs(requested, nodes)
  local is_lua_input = list.invert(requested)
  for _, node in ipairs(nodes) do
    if node.transform then
      for _, parent in ipairs(node.parents) do
        is_lua_input[parent] = true
      end
    end
  end
  return is_lua_input
end

--- The core's graph of `base` and of those `nodes` that are connected to it by stages alone.
---@param base affetto.GraphNode
---@param nodes affetto.GraphNode[] parents first
---@return table[] entries
function executor.build_stage_graph(base, nodes)
  local entries, entry_indices = { { node = base } }, { [base] = 1 }
  for _, node in ipairs(nodes) do
    local parent_index = node.stage and entry_indices[node.parents[1]]
    if parent_index then
      table.insert(entries, { node = node, stage = node.stage, parent = parent_index })
      entry_indices[node] = #entries
    end
  end
  return entries
end

---@param base affetto.GraphNode
---@param items integer[]
---@param base_values table<integer, affetto.Series>
---@return affetto.GraphInputs
local function list_graph_inputs(base, items, base_values)
  local inputs, source = { digests = {} }, base.source
  for index, item in ipairs(items) do
    inputs[index] = base_values[item] or source.paths[item]
    -- Results are cached under this digest, so the core verifies it against what it decodes.
    inputs.digests[index] = source.info[item] and source.info[item].digest or ""
  end
  return inputs
end

---@param source affetto.Source
---@param items integer[]
---@return integer[]
local function remove_failed_tracks(source, items)
  return list.filter(items, function(item)
    return not source.failures[item]
  end)
end

--- Whether a trained model's prediction is infinite, or NaN throughout. Clipping to the scale would
--- hide an infinity.
---@param node affetto.GraphNode
---@param values affetto.Array
---@return boolean
local function has_non_finite_prediction(node, values)
  local is_prediction = node.source.caches_predictions and IS_PREDICTION[node.kind]
  if not is_prediction or #values == 0 or values:cols() == 0 then
    return false
  end
  return values:isnan():min() == 1 or values:abs():fill_nan(0):max() == math.huge
end

--- The batches in which a node's Lua function receives the tracks. BLAS rounds a row differently in
--- different batches, and a trained model's prediction must not depend on which other tracks were
--- missing from the cache, or shared its shard.
---@param node affetto.GraphNode
---@param items integer[]
---@return integer[][]
function executor.split_batches(node, items)
  local needs_single_tracks = node.source.caches_predictions and not node.is_batch_invariant
  return list.split_chunks(items, needs_single_tracks and 1 or BATCH_SIZE)
end

--- Computes the `missing` nodes for tracks that all lack exactly those.
---@param missing affetto.GraphNode[]
---@param requested affetto.GraphNode[]
---@param items integer[]
---@param values affetto.Values
local function compute_nodes(missing, requested, items, values)
  local source = requested[1].source
  local is_lua_input, is_computed = executor.find_lua_inputs(requested, missing), {}

  local function store_value(node, item, series)
    values[node][item] = series
    if has_non_finite_prediction(node, series.values) then
      source.failures[item] = "the model's prediction is not finite"
    else
      cache.save(node, item, series)
    end
  end

  local function run_stages(base)
    local entries = executor.build_stage_graph(base, missing)
    for index, entry in ipairs(entries) do
      entry.is_output = is_lua_input[entry.node] and (index > 1 or not values[base][items[1]])
      is_computed[entry.node] = true
    end
    local outcomes = core.run_graph(entries, list_graph_inputs(base, items, values[base]))
    for input_index, outcome in ipairs(outcomes) do
      local item = items[input_index]
      if type(outcome) == "string" then
        source.failures[item] = outcome
      else
        for index, rows in pairs(outcome) do
          store_value(entries[index].node, item, Series.new(rows.values, rows.rate, rows.start))
        end
      end
    end
  end

  local function run_transform(node)
    for _, batch in ipairs(executor.split_batches(node, items)) do
      local inputs = list.map(node.parents, function(parent)
        return list.take(values[parent], batch)
      end)
      for index, series in ipairs(node.transform(inputs, batch)) do
        store_value(node, batch[index], series)
      end
    end
  end

  for _, node in ipairs(missing) do
    items = remove_failed_tracks(source, items)
    if node.transform then
      run_transform(node)
    elseif not is_computed[node] and #items > 0 then
      run_stages(node.parents[1] or node)
    end
  end
end

--- Whether computing the nodes passes any transient value to Lua.
---@param requested affetto.GraphNode[]
---@return boolean
local function reads_transient_values(requested)
  local ancestors, visited = list.extend({}, requested), list.invert(requested)
  for _, node in ipairs(ancestors) do
    for _, parent in ipairs(node.parents) do
      if not visited[parent] then
        visited[parent] = true
        table.insert(ancestors, parent)
      end
    end
  end
  for node in pairs(executor.find_lua_inputs(requested, ancestors)) do
    if node.is_transient then
      return true
    end
  end
  return false
end

--- Splits the tracks into chunks whose values fit in memory together.
---@param requested affetto.GraphNode[]
---@param items integer[]
---@return integer[][]
local function split_tracks(requested, items)
  if not reads_transient_values(requested) then
    return list.split_chunks(items, BATCH_SIZE * math.max(2, core.get_job_count() // 2))
  end
  local info, total_seconds = requested[1].source.info, 0
  local chunks = list.group_by(items, function(item)
    total_seconds = total_seconds + (info[item] and info[item].seconds or ASSUMED_TRACK_SECONDS)
    return total_seconds // MAX_TRANSIENT_SECONDS
  end)
  return chunks
end

--- The tracks for which some requested node stores no value.
---@param requested affetto.GraphNode[]
---@param items integer[]
---@return integer[]
local function remove_stored_tracks(requested, items)
  return list.filter(items, function(item)
    for _, node in ipairs(requested) do
      if not node.values[item] then
        return true
      end
    end
    return false
  end)
end

--- Computes nodes of one source, and stores the values of those that are not transient. A track
--- that fails is recorded in the source and skipped.
---@param requested affetto.GraphNode[]
---@param items integer[]
---@param visit_chunk? fun(items: integer[], values: affetto.Values) also sees the transient values
function executor.run(requested, items, visit_chunk)
  local source = requested[1].source
  if not visit_chunk then
    items = remove_stored_tracks(requested, items)
  end
  local task <close> = progress.start("Analysing the audio", #items)
  for _, chunk in ipairs(split_tracks(requested, remove_failed_tracks(source, items))) do
    task:begin_step(#chunk)
    local values, missing_by_track = create_value_table(), {}
    local groups = list.group_by(chunk, function(item)
      missing_by_track[item] = find_missing_nodes(requested, item, values)
      return table.concat(list.pluck(missing_by_track[item], "key"))
    end)
    for _, group in ipairs(groups) do
      compute_nodes(missing_by_track[group[1]], requested, group, values)
    end
    local succeeded = remove_failed_tracks(source, chunk)
    for _, node in ipairs(requested) do
      if not node.is_transient then
        for _, item in ipairs(succeeded) do
          node.values[item] = values[node][item]
        end
      end
    end
    if visit_chunk then
      visit_chunk(succeeded, values)
    end
  end
end

--- One node's value for each track. Raises if any track of the source has failed.
---@param node affetto.GraphNode
---@param items integer[]
---@return affetto.Series[]
function executor.compute_series(node, items)
  local series_by_item = node.values
  if node.is_transient then
    series_by_item = {}
    executor.run({ node }, items, function(chunk, values)
      for _, item in ipairs(chunk) do
        series_by_item[item] = values[node][item]
      end
    end)
  else
    executor.run({ node }, items)
  end
  node.source:raise_failures()
  return list.take(series_by_item, items)
end

--- Whether a node is a given matrix, or is computed from one by transforms of matrices alone.
---@param node affetto.GraphNode
---@return boolean
local function is_matrix_expression(node)
  if not node.transform_matrices then
    return node.matrix ~= nil
  end
  return #list.filter(node.parents, is_matrix_expression) == #node.parents
end

---@param node affetto.GraphNode for which `is_matrix_expression` holds
---@param items integer[]
---@return affetto.Array
local function evaluate_matrix_expression(node, items)
  if node.matrix then
    return node.matrix:take(items)
  end
  return array.stack(list.map(list.split_chunks(items, MATRIX_BATCH_SIZE), function(batch)
    return node.transform_matrices(table.unpack(list.map(node.parents, function(parent)
      return evaluate_matrix_expression(parent, batch)
    end)))
  end))
end

--- The rows of all the tracks, stacked in a new matrix.
---@param node affetto.GraphNode
---@param items integer[]
---@return affetto.Array
function executor.compute_matrix(node, items)
  if is_matrix_expression(node) then
    return evaluate_matrix_expression(node, items)
  end
  local matrices = list.pluck(executor.compute_series(node, items), "values")
  local labels, column_count = node.source.labels, matrices[1] and matrices[1]:cols()
  for index, matrix in ipairs(matrices) do
    if matrix:cols() ~= column_count then
      local message = "%s: gives %d features, but %s gives %d"
      error(message:format(labels[items[index]], matrix:cols(), labels[items[1]], column_count), 0)
    end
  end
  return array.stack(matrices)
end

--- Walks up from a node through transient stages, to the first node that is stored or that Lua
--- computes.
---@param node affetto.GraphNode
---@return affetto.GraphNode base
---@return affetto.GraphNode[] stages from the base's child down to `node`
function executor.find_stage_chain(node)
  local stages = {}
  while node.is_transient and node.stage do
    table.insert(stages, 1, node)
    node = node.parents[1]
  end
  return node, stages
end

--- Up to `row_count` rows of the tracks, sampled without replacement into a new float32 matrix.
--- Transient values are streamed, not stored.
---@param node affetto.GraphNode
---@param items integer[]
---@param row_count integer
---@param seed integer
---@return affetto.Array
function executor.sample_rows(node, items, row_count, seed)
  local base, stages = executor.find_stage_chain(node)
  local graph = executor.build_stage_graph(base, stages)
  if not (base.is_transient and base.transform) then
    if not base.is_transient then
      executor.compute_series(base, items)
    end
    local inputs = list_graph_inputs(base, items, base.values)
    return core.sample_graph(graph, inputs, { rows = row_count, seed = seed })
  end
  -- Transient values from Lua exist for one chunk at a time, so chunks are sampled in proportion.
  local samples, visited_count, sampled_count = {}, 0, 0
  executor.run({ base }, items, function(chunk, values)
    visited_count = visited_count + #chunk
    local quota = row_count * visited_count // #items - sampled_count
    if quota > 0 and #chunk > 0 then
      local settings = { rows = quota, seed = random.derive_seed(seed, visited_count) }
      local sample =
        core.sample_graph(graph, list_graph_inputs(base, chunk, values[base]), settings)
      table.insert(samples, sample)
      sampled_count = sampled_count + #sample
    end
  end)
  node.source:raise_failures()
  return array.stack(samples)
end

return executor
