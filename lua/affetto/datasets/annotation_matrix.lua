--- The annotation matrix: every rater's rating of every unit, in long (sparse) form. A unit is a
--- track, or for time-varying ratings one of its time points. A response is one rater's ratings of
--- one track.
local arrays = require("affetto.datasets.arrays")
local core = require("affetto.core")
local list = require("affetto.util.list")

---@class affetto.AnnotationMatrix
---@field values affetto.Array rows x targets, sorted by track and then by response
---@field row_units affetto.Array each row's unit, from 1 to `unit_count`
---@field unit_count integer
---@field row_responses affetto.Array each row's response
---@field track_lengths integer[] the number of responses of each track that has any
---@field response_raters affetto.Array each response's index in `rater_ids`
---@field rater_ids (string|integer)[] a name, or a unique number for an anonymous rater
---@field target_type affetto.TargetType
local AnnotationMatrix = {}
AnnotationMatrix.__index = AnnotationMatrix

--- The annotations of some tracks, within their rated time range. Repeated ratings of a track by
--- one rater are averaged.
---@param dataset affetto.Dataset
---@param track_indices integer[]
---@return affetto.AnnotationMatrix
function AnnotationMatrix.new(dataset, track_indices)
  local first_panel = dataset.tracks[track_indices[1]].panel
  local columns = list.take(first_panel.place, list.pluck(dataset.ratings, "name"))
  local has_only_targets = #columns == first_panel:mean().values:cols()
    and arrays.is_identity(columns)
  local times, values, lengths, rater_names = {}, {}, {}, {}
  for index, track_index in ipairs(track_indices) do
    local panel = dataset.tracks[track_index].panel
    local stacked, response_lengths = panel:aligned()
    times[index], lengths[index], rater_names[index] =
      stacked.times, response_lengths, panel.listeners
    values[index] = has_only_targets and stacked.values or stacked.values:take(nil, columns)
    if dataset.target_type.is_time_varying then
      local rated_times = dataset.curves[track_index].times
      local is_outside = stacked.times:less(rated_times[1])
        + stacked.times:greater(rated_times[#rated_times])
      times[index] = arrays.apply_mask(stacked.times, 1 - is_outside)
    end
  end
  local self = core.stack_annotations(times, values, lengths, rater_names)
  self.target_type = dataset.target_type
  return setmetatable(self, AnnotationMatrix)
end

--- Each row's index in `rater_ids`.
---@return affetto.Array
function AnnotationMatrix:get_row_raters()
  return self.response_raters:take(self.row_responses)
end

--- The matrix with each response's mean subtracted, which leaves the within-track variation.
---@return affetto.AnnotationMatrix
function AnnotationMatrix:centre_responses()
  local _, means =
    core.compute_group_statistics(self.row_responses, #self.response_raters, self.values)
  return setmetatable({ values = self.values - means:take(self.row_responses) }, { __index = self })
end

return AnnotationMatrix
