--- Minimum wall-clock time over repeated runs of Lua code, the affetto command and the Python peers.
local core = require("affetto.core")
local files = require("affetto.io.files")
local json = require("affetto.io.json")
local list = require("affetto.util.list")
local shell = require("shell")

local measure =
  { SUITE_DIRECTORY = "scripts/bench/suites", INPUTS_FORMAT = { name = "benchmark", version = 1 } }

--- Runs repeat until they total MAX_TOTAL_SECONDS, but at least twice unless the first exceeds
--- SINGLE_RUN_SECONDS. suites/harness.py uses the same rule.
local MAX_RUNS, MAX_TOTAL_SECONDS, SINGLE_RUN_SECONDS = 21, 1.5, 6
--- aubio comes from Debian, as conda-forge has it only for old Pythons.
local INTERPRETERS = { with_aubio = "/usr/bin/python3" }

---@class bench.Timing
---@field seconds number
---@field megabytes number? peak resident memory of the largest process
---@field summary number? a statistic of the output, to check that affetto and the peer did the same work
---@field peer string? the peer's name

local temporary_directory, python = "", ""

---@param directory string
---@param interpreter string
function measure.configure(directory, interpreter)
  temporary_directory, python = directory, interpreter
end

---@param work fun(): any
---@param set_up fun()? is not timed
---@return number seconds, any result
function measure.time_function(work, set_up)
  local min_seconds, total_seconds, result = math.huge, 0, nil
  for run = 1, MAX_RUNS do
    (set_up or collectgarbage)()
    local start = core.get_time()
    result = work()
    local seconds = core.get_time() - start
    min_seconds, total_seconds = math.min(min_seconds, seconds), total_seconds + seconds
    if total_seconds > (run == 1 and SINGLE_RUN_SECONDS or MAX_TOTAL_SECONDS) then
      break
    end
  end
  return min_seconds, result
end

--- Returns a function that runs a program, and one that reads its stdout and peak memory.
---@param arguments (string|number)[]
---@param core_count integer?
---@param stdin_path string?
---@return fun() run, fun(): string, number read_results
local function make_runner(arguments, core_count, stdin_path)
  local stdout_path = files.join_path(temporary_directory, "stdout")
  local memory_path = files.join_path(temporary_directory, "peak")
  local stderr_path = files.join_path(temporary_directory, "stderr")
  local command =
    { "env", "XDG_CACHE_HOME=" .. temporary_directory .. "/cache", "PYTHONDONTWRITEBYTECODE=1" }
  if core_count then
    for _, library in ipairs({ "OMP", "OPENBLAS", "MKL", "NUMBA" }) do
      table.insert(command, ("%s_NUM_THREADS=%d"):format(library, core_count))
    end
  end
  list.extend(list.extend(command, { "time", "-f", "%M", "-o", memory_path }), arguments)
  local line = ("exec %s <%s >%s 2>%s"):format(
    shell.quote(command),
    shell.quote({ stdin_path or "/dev/null" }),
    shell.quote({ stdout_path }),
    shell.quote({ stderr_path })
  )
  return function()
    if not os.execute(line) then
      error(table.concat(arguments, " ") .. " failed:\n" .. shell.read_file(stderr_path), 0)
    end
  end, function()
    return shell.read_file(stdout_path), tonumber(shell.read_file(memory_path)) / 1024
  end
end

--- Runs a program that prints its own timing as JSON on its last line.
---@param arguments (string|number)[]
---@param core_count integer?
---@return bench.Timing
local function run_self_timed(arguments, core_count)
  local run, read_results = make_runner(arguments, core_count)
  run()
  local output, megabytes = read_results()
  local timing = assert(json.decode(output:match("[^\n]*\n$")))
  timing.megabytes = megabytes
  return timing
end

--- Times a whole process, including start-up. The cache is cold unless `job.has_warm_cache`.
---@param arguments (string|number)[]
---@param job {core_count: integer?, has_warm_cache: boolean?}
---@param stdin_path string?
---@return bench.Timing, string output
local function time_process(arguments, job, stdin_path)
  local run, read_results = make_runner(arguments, job.core_count, stdin_path)
  local function clear_cache()
    shell.read_output({ "rm", "-rf", temporary_directory .. "/cache" })
  end
  local seconds
  if job.has_warm_cache then
    clear_cache()
    run()
    seconds = measure.time_function(run)
  else
    seconds = measure.time_function(run, clear_cache)
  end
  local output, megabytes = read_results()
  return { seconds = seconds, megabytes = megabytes }, output
end

---@param suite string
---@param index integer
---@param inputs_path string
---@return bench.Timing
function measure.time_lua_job(suite, index, inputs_path)
  return run_self_timed({ arg[-1], "run", "scripts/bench/job.lua", suite, index, inputs_path })
end

---@param arguments (string|number)[]
---@param job {core_count: integer?, has_warm_cache: boolean?, parse_summary: function?}
---@param stdin_path string?
---@return bench.Timing
function measure.time_command(arguments, job, stdin_path)
  local timing, output = time_process(list.extend({ arg[-1] }, arguments), job, stdin_path)
  timing.summary = job.parse_summary and job.parse_summary(output)
  return timing
end

--- Returns the fastest peer's timing. For a command job, a peer's time includes its start-up too.
---@param scripts string[]
---@param job bench.Job
---@param inputs_path string
---@return bench.Timing
function measure.time_peers(scripts, job, inputs_path)
  local timings = list.map(scripts, function(script)
    local path = ("%s/%s.py"):format(measure.SUITE_DIRECTORY, script)
    local arguments =
      { INTERPRETERS[script] or python, path, job.peer_job or job.name, inputs_path }
    if job.prepare then
      return run_self_timed(arguments, job.core_count)
    end
    local timing, output = time_process(list.extend(arguments, { "--once" }), job)
    local peer_report = assert(json.decode(output:match("[^\n]*\n$")))
    return { seconds = timing.seconds, summary = peer_report.summary, peer = peer_report.peer }
  end)
  table.sort(timings, function(a, b)
    return a.seconds < b.seconds
  end)
  return timings[1]
end

return measure
