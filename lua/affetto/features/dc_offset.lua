--- DC offset removal, which precedes the analysis in a feature step.
local options = require("affetto.util.options")
local step = require("affetto.pipeline.step")

local dc_offset = {}

---@class affetto.DcOffsetSettings
---@field remove_dc boolean? whether to subtract the audio's DC offset before the analysis; true

--- Adds DC offset removal. It must precede resampling and padding, which turn an offset into a step
--- at each end of the audio.
---@param audio affetto.GraphNode
---@param is_causal boolean? subtracts a running mean, in place of a centred running median
---@return affetto.GraphNode
function dc_offset.connect_removal(audio, is_causal)
  return audio:add_stage(is_causal and "remove_dc_causally" or "remove_dc", {})
end

--- Defines a step whose input is audio, and adds the setting `remove_dc` to it. Version 1 of the
--- step had no DC offset removal, so a model that was saved with it gets `remove_dc = false`.
---@param definition affetto.StepDefinition of version 2 or later; modified in place
---@param is_causal? fun(settings: table): boolean whether the removal must be causal
---@return fun(settings: table?): affetto.Step
function dc_offset.define_step(definition, is_causal)
  definition.options.remove_dc = options.boolean(true)

  local connect_analysis = definition.connect
  function definition.connect(audio, settings, ...)
    if settings.remove_dc then
      audio = dc_offset.connect_removal(audio, is_causal and is_causal(settings))
    end
    return connect_analysis(audio, settings, ...)
  end

  definition.migrations = definition.migrations or {}
  local migrate_other_settings = definition.migrations[1]
  definition.migrations[1] = function(saved, saved_steps)
    saved.settings.remove_dc = false
    if migrate_other_settings then
      migrate_other_settings(saved, saved_steps)
    end
  end
  return step.define(definition)
end

return dc_offset
