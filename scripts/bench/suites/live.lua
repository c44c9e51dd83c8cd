--- Live prediction with the shipped causal model, in blocks of half a second.
local af = require("affetto")
local fixtures = require("bench.fixtures")
local list = require("affetto.util.list")

local RATE = 22050

---@type bench.Suite
return {
  make_inputs = function(size)
    local samples = af.array.concat(list.map(fixtures.list_tracks(size), function(path)
      return (af.audio.read(path, { rate = RATE }))
    end))
    local stream = fixtures.get_path("stream.wav")
    af.audio.write(stream, samples, { rate = RATE })
    return { label = ("%d min"):format(size), samples = samples, stream = stream }
  end,
  jobs = {
    {
      name = "listen",
      core_count = 1,
      prepare = function(inputs)
        local model, samples = af.shipped({ causal = true }), inputs.samples
        return function()
          local listener <close> = model:listen({ rate = RATE })
          for last = RATE // 2, #samples, RATE // 2 do
            listener:push(samples:slice({ last - RATE // 2 + 1, last }))
          end
        end
      end,
    },
    {
      name = "listen",
      core_count = 1,
      stdin_key = "stream",
      make_arguments = function()
        return { "listen" }
      end,
    },
  },
}
