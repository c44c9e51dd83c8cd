--- Training the default recipe from a warm cache, for its time and memory on many tracks. The size 30
--- is the limit of af.learn.gp.
local af = require("affetto")
local fixtures = require("bench.fixtures")
local lower_bounds = require("bench.lower_bounds")
local shell = require("shell")

local SOURCE_TRACK_COUNT, RANK = 50, 2000

---@param size integer
---@return table
local function make_inputs(size)
  local track_count, directory = 1000 * size, fixtures.get_path("cached")
  shell.read_output({
    "env",
    "XDG_CACHE_HOME=" .. fixtures.get_path("cache"),
    arg[-1],
    "run",
    "scripts/bench/write_cached_dataset.lua",
    fixtures.write_dataset(SOURCE_TRACK_COUNT),
    directory,
    track_count,
  })
  return {
    label = ("%d tracks"):format(track_count),
    track_count = track_count,
    dataset = directory .. "/ratings.csv",
    model = fixtures.get_path("trained.model"),
  }
end

---@type bench.Suite
return {
  make_inputs = make_inputs,
  jobs = {
    {
      name = "train_again",
      prepare = function(inputs)
        af.configure({ cache = true })
        return function()
          af.train("default", inputs.dataset):save(inputs.model)
        end
      end,
      -- The peers would have to decode the audio, of which there is none.
      time_reference = function()
        return {}
      end,
      -- Whitening, the Gram matrix, and the eigenvectors.
      time_lower_bound = function(inputs)
        local rank = math.min(RANK, inputs.track_count)
        return lower_bounds.time_products(2 * inputs.track_count * rank ^ 2, "float64")
      end,
    },
  },
}
