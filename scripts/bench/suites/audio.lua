--- Formats that libav decodes, and finding the files that share audio.
local Source = require("affetto.pipeline.source")
local af = require("affetto")
local executor = require("affetto.pipeline.executor")
local fingerprints = require("affetto.pipeline.fingerprints")
local fixtures = require("bench.fixtures")
local lower_bounds = require("bench.lower_bounds")
local shell = require("shell")

---@type bench.Suite
return {
  make_inputs = function(size)
    local m4a_path = fixtures.get_path("recording.m4a")
    local recording = fixtures.write_recording(size)
    shell.read_output({ "ffmpeg", "-y", "-i", recording, "-aac_coder", "fast", m4a_path })
    local paths = fixtures.list_tracks(10 * size)
    return { label = ("%d min; %d files"):format(size, #paths), m4a_path = m4a_path, paths = paths }
  end,
  jobs = {
    {
      name = "read_m4a",
      prepare = function(inputs)
        return function()
          return af.audio.read(inputs.m4a_path):std()
        end
      end,
    },
    {
      name = "group_duplicates",
      prepare = function(inputs)
        return function()
          local source = Source.from_files(inputs.paths)
          local node = fingerprints.connect(source)
          executor.run({ node }, source.items)
          fingerprints.group_duplicates(node)
        end
      end,
      time_lower_bound = function(inputs)
        return lower_bounds.time_decoding(inputs, inputs.paths)
      end,
    },
  },
}
