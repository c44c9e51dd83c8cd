--- Reading synthetic tables: time-varying ratings in long format, and per-rater responses.
local AnnotationMatrix = require("affetto.datasets.annotation_matrix")
local af = require("affetto")
local agreement = require("affetto.datasets.agreement")
local csv_table = require("affetto.io.csv_table")
local fixtures = require("bench.fixtures")
local list = require("affetto.util.list")

local EMOTIONS = { "a", "b", "c", "d", "e", "f", "g", "h", "i" }
local ROWS_PER_PIECE, RATER_COUNT = 100, 20

---@param size integer
---@return string
local function write_time_varying_table(size)
  local rows = list.map(fixtures.draw_normal(30000 * size, 4, 1):totable(), function(values, row)
    return list.extend({ "p" .. (row - 1) // ROWS_PER_PIECE, (row - 1) % ROWS_PER_PIECE }, values)
  end)
  return fixtures.write_table(
    "long.csv",
    { "id", "time", "pulse", "skin", "arousal", "valence" },
    rows
  )
end

--- Its tracks share one short file.
---@param size integer
---@return string
local function write_response_table(size)
  af.audio.write(
    fixtures.get_path("clip.wav"),
    fixtures.draw_normal(40000, 1, 1) / 10,
    { rate = 8000 }
  )
  local track_count = 400 * size
  local latent_scores = fixtures.draw_normal(track_count, #EMOTIONS, 2)
  local rows = {}
  for rater = 1, RATER_COUNT do
    local responses = (latent_scores + fixtures.draw_normal(track_count, #EMOTIONS, 2 + rater)):greater(
      0
    )
    for track, values in ipairs(responses:totable()) do
      local metadata = { "t" .. track, "clip.wav", ("r%d"):format(rater + track % 7) }
      rows[#rows + 1] = list.extend(metadata, values)
    end
  end
  return fixtures.write_table(
    "responses.csv",
    list.extend({ "id", "file", "rater" }, EMOTIONS),
    rows
  )
end

---@type bench.Suite
return {
  make_inputs = function(size)
    local label = ("%d,000 rows; %d,000 responses"):format(30 * size, 8 * size)
    return {
      label = label,
      time_varying = write_time_varying_table(size),
      responses = write_response_table(size),
    }
  end,
  jobs = {
    {
      name = "columns_of_numbers",
      prepare = function(inputs)
        return function()
          return csv_table
            .read(inputs.time_varying, { "id" })
            :read_numbers({ 2, 3, 4, 5, 6 })
            :mean()
        end
      end,
    },
    {
      name = "time_varying_dataset",
      prepare = function(inputs)
        return function()
          local settings = { timeline = true, features = { "pulse", "skin" } }
          return af.dataset(inputs.time_varying, settings).values:std()
        end
      end,
    },
    {
      name = "dataset_of_listeners",
      prepare = function(inputs)
        return function()
          return af.dataset(inputs.responses).values:std()
        end
      end,
    },
    {
      name = "agreement",
      prepare = function(inputs)
        local dataset = af.dataset(inputs.responses)
        return function()
          local iccs =
            agreement.compute_iccs(AnnotationMatrix.new(dataset, list.range(#dataset.tracks)))
          return af.array(list.pluck(list.pluck(iccs, 1), "single")):column(1):mean()
        end
      end,
    },
    {
      name = "inspect",
      make_arguments = function(inputs)
        return { "inspect", inputs.responses, "--format=csv" }
      end,
    },
  },
}
