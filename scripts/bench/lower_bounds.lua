--- Lower bounds on a job's time: the library calls that it requires. Each function returns the
--- seconds and a label.
local Source = require("affetto.pipeline.source")
local af = require("affetto")
local audio_validation = require("affetto.pipeline.audio_validation")
local core = require("affetto.core")
local executor = require("affetto.pipeline.executor")
local measure = require("bench.measure")

local lower_bounds = {}

---@param core_count integer?
---@param work fun()
---@return number
local function time_on_cores(core_count, work)
  local default_count = core.get_job_count()
  af.configure({ jobs = core_count or default_count, cache = false, quiet = true })
  local seconds = measure.time_function(work)
  af.configure({ jobs = default_count })
  return seconds
end

local decoding_seconds = setmetatable({}, { __mode = "k" })

--- Decoding the inputs' files, each on one core. It is timed once for all the jobs on them.
---@param inputs table
---@param paths string[]
---@return number, string
function lower_bounds.time_decoding(inputs, paths)
  decoding_seconds[inputs] = decoding_seconds[inputs]
    or time_on_cores(nil, function()
      local source = Source.from_files(paths)
      executor.run({ audio_validation.connect_peaks(source) }, source.items)
    end)
  return decoding_seconds[inputs], "decoding"
end

--- Power spectra of samples, on one core.
---@param samples affetto.Array
---@param fft_size integer
---@param hop integer
---@return number, string
function lower_bounds.time_spectra(samples, fft_size, hop)
  local nodes = {
    {},
    {
      stage = core.stages.spectrum.new({ window = fft_size, size = fft_size, hop = hop }),
      parent = 1,
    },
    { stage = core.stages.peak.new({}), parent = 2, is_output = true },
  }
  local input = { values = samples:reshape(#samples, 1), rate = 22050, start = 0 }
  return time_on_cores(1, function()
    core.run_graph(nodes, { input })
  end), "FFTW"
end

--- Copying a file from the page cache into memory that is already mapped, divided among the cores.
---@param path string
---@return number, string
function lower_bounds.time_file_read(path)
  local file <close> = assert(io.open(path, "rb"))
  local values = af.array.zeros(assert(file:seek("end")) // 8)
  local seconds = measure.time_function(function()
    file:seek("set")
    assert(core.read_array(values, file))
  end)
  return seconds / core.get_job_count(), "file read"
end

--- Multiply-add operations, at the throughput of a large matrix product.
---@param operation_count number
---@param dtype affetto.Dtype
---@param core_count integer?
---@return number, string
function lower_bounds.time_products(operation_count, dtype, core_count)
  local a, b =
    af.array.random(1536, 768, { dtype = dtype }), af.array.random(768, 768, { dtype = dtype })
  local seconds = time_on_cores(core_count, function()
    a:dot(b)
  end)
  return seconds * operation_count / (1536 * 768 * 768), dtype == "float32" and "sgemm" or "dgemm"
end

--- LIBSVM's training on the precomputed kernel, with the copy of it into LIBSVM's rows.
---@param function_name "fit_svc"|"fit_svr" of the core
---@param work fun() calls that function once
---@return number, string
function lower_bounds.time_libsvm(function_name, work)
  local fit, arguments = core[function_name], {}
  core[function_name] = function(...)
    arguments = { ... }
    return fit(...)
  end
  work()
  core[function_name] = fit
  return time_on_cores(nil, function()
    fit(table.unpack(arguments))
  end), "LIBSVM"
end

return lower_bounds
