--- `make bench`: times affetto against its peers (equivalent Python libraries), in one run on one
--- machine. Each Lua file in suites/ lists jobs, and the Python file of the same name has a
--- function for each.
package.path = package.path .. ";scripts/?.lua"
local Table = require("affetto.report.table")
local argparse = require("argparse")
local files = require("affetto.io.files")
local fixtures = require("bench.fixtures")
local measure = require("bench.measure")
local safetensors = require("affetto.io.safetensors")
local shell = require("shell")

--- A job has either `prepare` (timed in Lua) or `make_arguments` (timed as a command).
---@class bench.Job
---@field name string also the name of the peer's function
---@field prepare? fun(inputs: table): fun(): any returns the function to time, which returns a summary or a function that computes one
---@field make_arguments? fun(inputs: table): string[] the arguments of the affetto command
---@field parse_summary? fun(output: string): number from the command's stdout
---@field has_warm_cache boolean? whether the command finds its results in the cache
---@field stdin_key string? the input that holds the path of the command's stdin
---@field peer_job string? the name of the peer's function, if jobs share one; it is timed once
---@field core_count integer? default: all cores
---@field peers string[]? scripts in suites/; default: the one named after the suite
---@field time_reference? fun(inputs: table): bench.Timing replaces the peers
---@field time_lower_bound? fun(inputs: table): number, string seconds and label: see lower_bounds.lua

---@class bench.Suite
---@field make_inputs fun(size: integer): table plain data and arrays, with a `label`
---@field jobs bench.Job[]

local SIZES = { 1, 10 }

local parser = argparse("run.lua", "Times affetto against its peers.")
parser:option("--python", "An interpreter that has the peers.", "python3")
parser:option(
  "--corpora",
  "The directory of the full corpora. Without it, synthetic music is used."
)
parser:option("--size", "Run only this input size: 1 or 10 (default: both)."):convert(tonumber)
parser:flag("--alone", "Do not time the peers.")
parser:argument("names", "Suites, or jobs as SUITE/JOB,JOB (default: all)."):args("*")
local arguments = parser:parse(arg)

local temporary_directory = shell.make_temporary_directory()
fixtures.configure(temporary_directory, arguments.corpora)
measure.configure(temporary_directory, arguments.python)

---@param value number?
---@param format string
---@return string
local function format_optional(value, format)
  return value and format:format(value) or ""
end

--- By `peer_job`, for the current inputs.
local shared_peer_timings = {} ---@type table<string, bench.Timing>

---@param suite string
---@param index integer
---@param job bench.Job
---@param inputs table
---@param inputs_path string
---@return string[]
local function run_job(suite, index, job, inputs, inputs_path)
  local timing = job.prepare and measure.time_lua_job(suite, index, inputs_path)
    or measure.time_command(job.make_arguments(inputs), job, inputs[job.stdin_key])
  local lower_bound, bound_label
  if job.time_lower_bound then
    lower_bound, bound_label = job.time_lower_bound(inputs)
  end
  local peer_timing
  if arguments.alone then
    peer_timing = {}
  elseif job.time_reference then
    peer_timing = job.time_reference(inputs)
  else
    peer_timing = shared_peer_timings[job.peer_job]
      or measure.time_peers(job.peers or { suite }, job, inputs_path)
    if job.peer_job then
      shared_peer_timings[job.peer_job] = peer_timing
    end
  end
  local row = {
    job.name:gsub("_", " ") .. (job.core_count == 1 and ", one core" or ""),
    job.prepare and "Lua" or "command",
    inputs.label,
    format_optional(timing.seconds, "%.3g"),
    format_optional(timing.megabytes, "%.0f"),
    peer_timing.peer or "",
    format_optional(peer_timing.seconds, "%.3g"),
    format_optional(peer_timing.seconds and peer_timing.seconds / timing.seconds, "%.3g"),
    format_optional(lower_bound and timing.seconds / lower_bound, "%.2f x " .. (bound_label or "")),
    format_optional(timing.summary, "%.5g") .. format_optional(peer_timing.summary, " and %.5g"),
  }
  io.stderr:write(table.concat(row, " | "), "\n")
  return row
end

local sizes = arguments.size and { arguments.size } or SIZES
local rows = {}

---@param suite string
---@param job_names string? separated by commas; default: every job
local function run_suite(suite, job_names)
  local definition = require("bench.suites." .. suite)
  local inputs_path = files.join_path(temporary_directory, "inputs")
  for _, size in ipairs(sizes) do
    local inputs = definition.make_inputs(size)
    shared_peer_timings = {}
    safetensors.write(inputs_path, measure.INPUTS_FORMAT, inputs)
    for index, job in ipairs(definition.jobs) do
      if not job_names or ("," .. job_names .. ","):find("," .. job.name .. ",", 1, true) then
        table.insert(rows, run_job(suite, index, job, inputs, inputs_path))
      end
    end
  end
end

local names = arguments.names
if #names == 0 then
  for _, file_name in ipairs(files.list_directory(measure.SUITE_DIRECTORY)) do
    if files.get_extension(file_name) == "lua" then
      table.insert(names, file_name:match("^(.*)%.lua$"))
    end
  end
end
local ok, message = pcall(function()
  for _, name in ipairs(names) do
    run_suite(name:match("^[^/]*"), name:match("/(.*)"))
  end
end)
shell.read_output({ "rm", "-rf", temporary_directory })
local header =
  { "job", "interface", "input", "s", "MB", "peer", "peer s", "ratio", "lower bound", "summaries" }
io.write(Table.new(header, rows):format("markdown"))
assert(ok, message)
