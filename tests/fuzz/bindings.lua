-- Every function of the C module, with wrong types, shapes and closed handles. Real calls are
-- recorded and then mutated in one value, so that the first check is not the only one reached.
local GraphNode = require("affetto.pipeline.graph_node")
local af = require("affetto")
local array = require("affetto.data.array")
local core = require("affetto.core")
local list = require("affetto.util.list")
local mutate = require("fuzz.mutate")
local support = require("support")
local train_small_models = require("fuzz.small_models")

local MAX_RECORDED_CALLS, MAX_RECORDED_ELEMENTS = 12, 200000
local NAN = 0 / 0
--- With valid arguments these would block or change process state, so they get only invalid ones.
local HAS_SIDE_EFFECTS = { set_job_count = true, sleep = true, set_observer = true }

local function count_elements(value)
  if array.is_array(value) then
    return value:rows() * value:cols()
  end
  if type(value) ~= "table" then
    return 1
  end
  local size = 1
  for _, element in pairs(value) do
    size = size + count_elements(element)
  end
  return size
end

--- A deep copy without the graph nodes that real arguments refer to.
local function copy_arguments(value)
  if type(value) ~= "table" then
    return value
  end
  local copy = {}
  for key, element in pairs(value) do
    if getmetatable(element) ~= GraphNode then
      copy[key] = copy_arguments(element)
    end
  end
  return copy
end

--- Calls that training and prediction do not make, or not through the module's table.
local function call_remaining_bindings()
  local x, piece_ids = support.make_normal(40, 3, 1), (array.range(0, 39) / 10):floor():totable()
  af.stats.cca(x, x ^ 2, { pieces = piece_ids, permutations = 3 })
  af.stats.within_pieces(x:column(1), x:column(2), { pieces = piece_ids, permutations = 3 })
  af.score(x, x ^ 2)
  local settings = {
    size = 2,
    iterations = 2,
    epochs = 2,
    batch = 8,
    rate = 0.1,
    sparsity = 0.1,
    penalty = 1,
    seed = 1,
  }
  core.fit_kmeans(x, settings)
  core.fit_rbm(x, settings)
  core.compute_autoencoder_gradient(x, core.fit_autoencoder(x, settings), settings)
  for _, cell in ipairs({ "elman", "gru" }) do
    local job = {
      cell = cell,
      inputs = 3,
      outputs = 3,
      hidden = 2,
      memory = true,
      x = x,
      y = x,
      lengths = { 15, 25 },
    }
    job.weights = support.make_normal(1, core.count_network_weights(job), 1)
    core.compute_network_gradient(job)
  end
  core.concat({ core.stack({ x, x }) })
  local file = io.tmpfile()
  core.write_array(x, file)
  file:seek("set")
  core.read_tensor(file, "F32", x:shape())
  core.compute_sonority(array({ { 440, 1e6 }, { 660, 1e5 } }), { harmonics = 10, rolloff = 1 })
  core.compute_dissonance(array({ { 440, 1 }, { 460, 1 } }))
  core.format_rows(
    x,
    { digits = array.ones(3), width = 4, prefix = "", separator = "", suffix = "", missing = "" }
  )
  for _, name in ipairs({
    "onsets",
    "roughness",
    "stationary_loudness",
    "loudness_curve",
    "track_key",
    "sharpness_din",
  }) do
    af.features[name]():apply(support.get_track(1))
  end
  local listener <close> = af.shipped({ causal = true }):listen({ rate = 8000, channels = 2 })
  listener:push(core.decode_pcm(("pcm"):rep(11000), "s16", 2))
end

--- Each binding with its recorded calls, and the constructor and settings of each stage in them.
local function record_calls()
  local bindings, stage_origins = {}, {}
  local function wrap_binding(owner, name, label, on_result)
    local binding = { label = label, call = owner[name], calls = {}, owner = owner, name = name }
    bindings[#bindings + 1] = binding
    owner[name] = function(...)
      local arguments = copy_arguments({ ... })
      if count_elements(arguments) < MAX_RECORDED_ELEMENTS then
        -- Once the list is full, a new call replaces a random one, for variety.
        local index = #binding.calls + 1
        if index > MAX_RECORDED_CALLS then
          index = math.random(MAX_RECORDED_CALLS)
        end
        binding.calls[index] = arguments
      end
      if on_result then
        return on_result(binding, arguments, binding.call(...))
      end
      return binding.call(...)
    end
  end
  for _, name in ipairs(list.sort_keys(core)) do
    -- ignore_sigpipe has no invalid arguments, and its effect would reach the other tests.
    if type(core[name]) == "function" and name ~= "ignore_sigpipe" then
      wrap_binding(core, name, name)
    end
  end
  for _, name in ipairs(list.sort_keys(core.stages)) do
    wrap_binding(core.stages[name], "new", name, function(binding, arguments, stage)
      stage_origins[stage] = { make = binding.call, settings = arguments[1] }
      return stage
    end)
  end
  local graphs, run_graph = {}, core.run_graph
  function core.run_graph(nodes, inputs)
    if nodes[2] and count_elements(inputs[1]) < MAX_RECORDED_ELEMENTS then
      table.insert(graphs, copy_arguments({ nodes, { inputs[1] } }))
    end
    return run_graph(nodes, inputs)
  end
  local ok, message = pcall(function()
    for _, model in ipairs(train_small_models()) do
      model:predict(support.get_track(9))
    end
    call_remaining_bindings()
  end)
  for _, binding in ipairs(bindings) do
    binding.owner[binding.name] = binding.call
  end
  assert(ok, message)
  return bindings, stage_origins, graphs
end

local function make_invalid_values(directory)
  local closed, released = io.tmpfile(), core.stages.peak.new({})
  closed:close()
  getmetatable(released).__gc(released)
  return list.extend({
    true,
    false,
    print,
    coroutine.create(print),
    closed,
    released,
    io.tmpfile(),
    core.stages.peak.new({}),
    "a\0b",
    directory .. "/none",
    directory,
    {},
    { 1 },
    { 0 },
    { 2, 3 },
    { {} },
    { { 1, 2 }, { 3 } },
    { directory },
    { released },
    array.zeros(0),
    array.zeros(0, 3),
    array.zeros(3, 0),
    array.ones(1),
    array.ones(3),
    array.ones(3, 3),
    array.ones(2, 3):copy("float32"),
    array.zeros(3, 3) + NAN,
    { array.ones(3), array.ones(2, 2) },
    NAN,
    math.huge,
  }, mutate.NUMBERS)
end

local function make_random_series()
  local cols = mutate.pick({ 1, 1, 2, 12, 28, 40, 240, 513, 1025 })
  local values = support.make_normal(mutate.pick({ 0, 1, 2, 50, 20000 // cols }), cols, 1)
  local rate = mutate.pick({ 0, 1, 40, 100, 500, 2000, 22050, 44100, 48000, 1e-300, 1e300 })
  return {
    values = math.random(2) == 1 and values:abs() or mutate.array(values),
    rate = rate,
    start = mutate.pick({ 0, 0, -5, 1e300 }),
  }
end

return function()
  local bindings, stage_origins, graphs = record_calls()
  local invalid_values = make_invalid_values(support.make_directory())
  for _, methods in ipairs({ core.array_methods, core.array_metatable }) do
    for _, name in ipairs(list.sort_keys(methods)) do
      local x = support.make_normal(3, 3, 1)
      local is_c_function = type(methods[name]) == "function"
        and debug.getinfo(methods[name], "S").what == "C"
      if is_c_function then
        table.insert(bindings, {
          call = methods[name],
          calls = { { x, x }, { x[1], 1, 1 }, { x, { 1, 2 }, { 2, 3 } } },
        })
      end
    end
  end

  local content = 'a,b\n1,"x"\n\n2.5,NA,7\n3'
  for _, name in ipairs(list.sort_keys(core.cells_methods)) do
    local method = core.cells_methods[name]
    if type(method) == "function" then
      table.insert(bindings, {
        call = function(...)
          return method(core.parse_csv(content, ","), ...)
        end,
        calls = { { 1, 2 }, { 2, array({ 1, 3 }), 0, "x" } },
      })
    end
  end

  local function call_binding()
    local binding = mutate.pick(bindings)
    if HAS_SIDE_EFFECTS[binding.label] then
      return binding.call(mutate.pick({ true, {}, -1, NAN, 1 << 40, io.stdin }))
    elseif #binding.calls > 0 and math.random(4) > 1 then
      local arguments = mutate.tree(mutate.pick(binding.calls), invalid_values)
      return binding.call(table.unpack(type(arguments) == "table" and arguments or {}, 1, 6))
    end
    return binding.call(table.unpack(list.map(list.range(math.random(0, 5)), function()
      return mutate.pick(invalid_values)
    end)))
  end

  local function run_mutated_graph()
    local nodes, inputs = table.unpack(copy_arguments(mutate.pick(graphs)))
    local node = nodes[math.random(2, #nodes)]
    local origin = stage_origins[node.stage]
    if math.random(4) > 1 then -- One stage, on input of an arbitrary shape and rate.
      nodes, inputs =
        { {}, { stage = node.stage, parent = 1, is_output = true } }, { make_random_series() }
    else
      node.stage = origin.make(mutate.tree(origin.settings, invalid_values))
    end
    return core.run_graph(nodes, inputs)
  end

  return function()
    local observer = core.set_observer(function()
      error("interrupted by the fuzzer")
    end)
    local accepted = pcall(math.random(3) > 1 and call_binding or run_mutated_graph)
    core.set_observer(observer)
    return accepted
  end
end
