--- The user's own features, and the array functions that go with them, on synthetic data.
local af = require("affetto")
local core = require("affetto.core")
local feature_formats = require("affetto.io.feature_formats")
local files = require("affetto.io.files")
local fixtures = require("bench.fixtures")
local json = require("affetto.io.json")
local list = require("affetto.util.list")
local lower_bounds = require("bench.lower_bounds")
local text = require("affetto.util.text")

local EMBEDDING_WIDTH, LATENT_WIDTH = 2048, 16

---@param size integer
---@return table
local function make_inputs(size)
  local track_count = 150 * size
  local latent = fixtures.draw_normal(track_count, LATENT_WIDTH, 1)
  local embeddings = latent:dot(fixtures.draw_normal(LATENT_WIDTH, EMBEDDING_WIDTH, 2))
    + fixtures.draw_normal(track_count, EMBEDDING_WIDTH, 3)
  local ratings = latent:column(1) + fixtures.draw_normal(track_count, 1, 4):flatten() / 2
  local inputs = {
    label = ("%d x %d"):format(track_count, EMBEDDING_WIDTH),
    npy = fixtures.get_path("embeddings.npy"),
    json = fixtures.get_path("embeddings.json"),
    x = fixtures.draw_normal(2000 * size, 100, 5),
  }
  files.write(inputs.npy, function(file, check)
    check(file:write(feature_formats.by_name.npy.final_header(track_count, EMBEDDING_WIDTH)))
    check(core.write_array(embeddings:copy("float32"), file))
  end)
  files.write(inputs.json, json.encode(embeddings:slice(nil, { 1, 64 }):totable()))
  local function write_table(name, header, values)
    local rows = list.map(values:totable(), function(row, track)
      return list.extend({ "t" .. track }, row)
    end)
    return fixtures.write_table(name, list.extend({ "id" }, header), rows)
  end
  inputs.ratings = write_table("embedded.csv", { "arousal" }, ratings:reshape(track_count, 1))
  inputs.csv =
    write_table("embeddings.csv", text.make_numbered_names("e", EMBEDDING_WIDTH), embeddings)
  return inputs
end

---@param name string
---@param work fun(inputs: table): number
---@param time_lower_bound (fun(inputs: table): number, string)?
---@return bench.Job
local function make_job(name, work, time_lower_bound)
  return {
    name = name,
    time_lower_bound = time_lower_bound,
    prepare = function(inputs)
      return function()
        return work(inputs)
      end
    end,
  }
end

---@type bench.Suite
return {
  make_inputs = make_inputs,
  jobs = {
    make_job("evaluate_embeddings", function(inputs)
      local dataset = af.dataset(inputs.ratings, { feature_file = inputs.npy })
      return af.evaluate("default", dataset).scores.mean.r
    end),
    make_job("match_feature_table", function(inputs)
      return af.dataset(inputs.ratings, { feature_file = inputs.csv }).tracks[7].features.values
        :sum()
    end),
    make_job("read_csv", function(inputs)
      return af.read.csv(inputs.csv).e_7:sum()
    end),
    make_job("read_npy", function(inputs)
      return af.read.npy(inputs.npy)[7][7]
    end, function(inputs)
      return lower_bounds.time_file_read(inputs.npy)
    end),
    make_job("read_json", function(inputs)
      return af.read.json(inputs.json)[7][7]
    end),
    make_job("sort", function(inputs)
      return inputs.x:sort()[7]
    end),
    make_job("argsort", function(inputs)
      return inputs.x:argsort()[7]
    end),
    make_job("least_squares", function(inputs)
      return (inputs.x:lstsq(inputs.x:column(1) ^ 3))[1]
    end),
  },
}
