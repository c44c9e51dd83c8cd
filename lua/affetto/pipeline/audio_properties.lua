--- Directly measured properties of a track, such as its onset rate and bandwidth. Explanations quote
--- them, they tell music from other audio, and the summary set includes some.
local core = require("affetto.core")
local list = require("affetto.util.list")

local audio_properties = {}

--- By name, as in docs/predictions.md. All are NaN for a track with under 2 s of signal.
---@alias affetto.AudioProperties table<string, number>

local SAMPLE_RATE = 22050
local NAMES = core.expand_column_pattern(core.property_column_pattern)
local COLUMN_BY_NAME = list.invert(NAMES)

--- Adds the properties of `audio`. They share the descriptors' analysis frames.
---@param audio affetto.GraphNode
---@return affetto.GraphNode
function audio_properties.connect_to_audio(audio)
  return audio
    :add_stage("remove_dc", {})
    :resample(SAMPLE_RATE)
    :add_stage("analysis_frames", {}, { kind = "series", is_transient = true })
    :add_stage("properties", {}, { kind = "vector", names = NAMES })
end

--- The node that `audio_properties.read` needs. Compute it along with the features.
---@param source affetto.Source of audio files
---@return affetto.GraphNode
function audio_properties.connect(source)
  return audio_properties.connect_to_audio(source.root)
end

---@param node affetto.GraphNode computed for the track
---@param item integer
---@return affetto.AudioProperties
function audio_properties.read(node, item)
  local values, properties = node.values[item].values[1]:totable(), {}
  for name, column in pairs(COLUMN_BY_NAME) do
    properties[name] = values[column]
  end
  properties.bandwidth = math.min(properties.bandwidth, node.source.info[item].rate / 2)
  return properties
end

return audio_properties
