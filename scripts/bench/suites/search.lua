--- Indexing and searching. The large libraries have synthetic rows, and empty files.
local af = require("affetto")
local fixtures = require("bench.fixtures")
local list = require("affetto.util.list")
local measure = require("bench.measure")
local shell = require("shell")
local synthetic_library = require("synthetic_library")

--- Sums a column of the results, which the peer must match.
---@param name string
---@param column string
---@param make_options fun(inputs: table): affetto.SearchOptions
---@return bench.Job
local function make_search_job(name, column, make_options)
  local function prepare(inputs)
    local options = list.merge(make_options(inputs), { library = inputs.library })
    return function()
      return af.array(list.pluck(af.library.search_tracks(options), column)):sum()
    end
  end
  return { name = name, prepare = prepare, core_count = 1 }
end

---@type bench.Suite
return {
  make_inputs = function(size)
    local library = fixtures.get_path(("library-%d.sqlite"):format(size))
    local music = fixtures.get_path("music-" .. size)
    synthetic_library.write(library, music, 10000 * size)
    return {
      label = ("%d,000 tracks; %d files"):format(10 * size, 10 * size),
      library = library,
      music = music,
      query = af.library.search_tracks({ library = library, limit = 1 })[1].file,
      paths = fixtures.list_tracks(10 * size),
    }
  end,
  jobs = {
    make_search_job("search_by_mood", "percentile", function()
      return { mood = { "fearful", "tender" } }
    end),
    make_search_job("search_similar", "distance", function(inputs)
      return { like = inputs.query }
    end),
    {
      name = "search_by_mood",
      make_arguments = function(inputs)
        return { "search", "--library", inputs.library, "--mood", "fearful,tender" }
      end,
    },
    {
      name = "search_similar",
      make_arguments = function(inputs)
        return { "search", "--library", inputs.library, "--like", inputs.query }
      end,
    },
    {
      name = "update_unchanged",
      make_arguments = function(inputs)
        return { "index", inputs.music, "--library", inputs.library }
      end,
      time_reference = function(inputs)
        local seconds = measure.time_function(function()
          shell.read_output({ "find", inputs.music, "-type", "f", "-size", "+1" })
        end)
        return { seconds = seconds, peer = "find" }
      end,
    },
    {
      name = "index_files",
      -- The harness empties the cache directory before each run, and so removes this library.
      make_arguments = function(inputs)
        local library = fixtures.get_path("cache/library.sqlite")
        return list.concat({ "index", "--library", library }, inputs.paths)
      end,
      time_reference = function(inputs)
        local timing =
          measure.time_command(list.concat({ "predict", "--format=csv" }, inputs.paths), {})
        return { seconds = timing.seconds, peer = "affetto predict" }
      end,
    },
  },
}
