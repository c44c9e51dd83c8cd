--- Detects silence and low-level stationary noise in a live mono signal. It uses the last second alone.
local Stream = require("affetto.pipeline.stream")
local array = require("affetto.data.array")

local FRAMES_PER_SECOND = 10
--- A decision covers these frames. It leaves out the last 0.1 s, which the downmix may still hold.
local WINDOW_FRAMES = FRAMES_PER_SECOND - 1
--- The columns of the stage "activity": see csrc/features/spectral/activity.h.
local LEVEL, CHANGE, TONALITY = 1, 2, 3
--- In dB relative to full scale. The first is one step of 16-bit audio.
local SILENT_LEVEL, MAX_NOISE_LEVEL = -90, -45
--- The most that stationary noise has, in the median frame.
local MAX_NOISE_CHANGE, MAX_NOISE_TONALITY = 2.5, 0.3

---@class affetto.SilenceGate
---@field private stream affetto.Stream
---@field private frames affetto.Array the most recent
---@field private frame_count integer
local SilenceGate = {}
SilenceGate.__index = SilenceGate

---@param rate integer the sample rate, in Hz
---@return affetto.SilenceGate
function SilenceGate.new(rate)
  local window = rate // FRAMES_PER_SECOND
  local spectrum_settings =
    { size = window, window = window, hop = rate / FRAMES_PER_SECOND, is_unpadded = true }
  local stream = Stream.open("audio", { rate = rate }, function(source)
    return source.root:add_stage("spectrum", spectrum_settings):add_stage("activity", {
      window = window,
    })
  end)
  local frames = array.zeros(0, TONALITY, "float32")
  return setmetatable({ stream = stream, frames = frames, frame_count = 0 }, SilenceGate)
end

---@param samples affetto.Array at most half a second of them
function SilenceGate:push(samples)
  local new_frames = self.stream:push(samples).values
  if #new_frames > 0 then
    local frames = array.stack({ self.frames, new_frames })
    self.frames = Stream.drop_rows(frames, math.max(0, #frames - FRAMES_PER_SECOND))
    self.frame_count = self.frame_count + #new_frames
  end
end

--- Whether the second before `time` is silence or low-level stationary noise.
---@param time number the duration of the input so far: a multiple of 0.5 s
---@return boolean
function SilenceGate:is_silent(time)
  local last = #self.frames - (self.frame_count - math.floor(time * FRAMES_PER_SECOND - 1))
  local frames = self.frames:slice({ math.max(1, last - WINDOW_FRAMES + 1), last })
  local level = frames:column(LEVEL):max()
  if level >= MAX_NOISE_LEVEL then
    return false
  end
  return level < SILENT_LEVEL
    or frames:column(CHANGE):quantile(0.5) <= MAX_NOISE_CHANGE
      and frames:column(TONALITY):quantile(0.5) <= MAX_NOISE_TONALITY
end

function SilenceGate:close()
  self.stream:close()
end

return SilenceGate
