--- Divides a track into segments of consecutive sections: disjoint ones, or overlapping windows.
local Series = require("affetto.data.series")
local array = require("affetto.data.array")
local list = require("affetto.util.list")

local segmentation = {}

local DEFAULT_SEGMENT_SECONDS = 60

--- One track's input to the dynamic regressor.
---@class affetto.DynamicInput
---@field sections affetto.Sections
---@field frames affetto.Series frame-level features
---@field level_column integer the frame-level feature that measures sound level, and is NaN in silence

---@class affetto.SegmentedTrack
---@field segments affetto.Segment[]
---@field frame_ranges affetto.Range[] by segment
---@field durations affetto.Array by segment, in seconds; nominal for an overlapping segment
---@field segment_indices affetto.Array by frame; fractional between the centres of overlapping segments
---@field section_indices affetto.Array by frame
---@field centred_features affetto.Array frames x features, minus their segment's mean
---@field elapsed_seconds affetto.Array frames x 1, since the music began
---@field frame_rate number

--- A range of consecutive sections.
---@class affetto.SectionRun
---@field first integer
---@field last integer

--- The sections of a segment, and the time at which its prediction has full weight.
---@class affetto.Segment: affetto.SectionRun
---@field centre_time number? in seconds; nil unless it overlaps its neighbours
---@field nominal_seconds number? likewise; its duration if the ends of its run did not truncate it

---@class affetto.SegmentationOptions
---@field stable_runs affetto.SectionRun[]? no segment crosses a boundary between them; by default, the whole track
---@field segment_seconds number? the approximate duration of a segment; 60
---@field overlap boolean? whether the segments of a long run are overlapping windows

--- Splits a run into runs of about equal duration, close to `segment_seconds`.
---@param durations affetto.Array by section
---@param run affetto.SectionRun
---@param segment_seconds number
---@return affetto.SectionRun[]
local function split_run(durations, run, segment_seconds)
  local total_seconds = durations:slice({ run.first, run.last }):sum()
  local part_count = math.max(1, math.floor(total_seconds / segment_seconds + 0.5))
  local parts, current_bin, elapsed_seconds = {}, -math.huge, 0
  for section = run.first, run.last do
    local midpoint_bin = (elapsed_seconds + durations[section] / 2) * part_count // total_seconds
    if #parts == 0 or midpoint_bin > current_bin then
      table.insert(parts, { first = section })
      current_bin = midpoint_bin
    end
    parts[#parts].last = section
    elapsed_seconds = elapsed_seconds + durations[section]
  end
  return parts
end

--- The sections of `run` whose midpoints are within half a window of that of section `centre`.
---@param durations affetto.Array by section
---@param run affetto.SectionRun
---@param centre integer
---@param window_seconds number
---@return affetto.SectionRun
function segmentation.find_window(durations, run, centre, window_seconds)
  local function find_edge(limit, direction)
    local edge, distance = centre, 0
    while edge ~= limit do
      distance = distance + (durations[edge] + durations[edge + direction]) / 2
      if distance > window_seconds / 2 then
        break
      end
      edge = edge + direction
    end
    return edge
  end
  return { first = find_edge(run.first, -1), last = find_edge(run.last, 1) }
end

--- The mean of some sections' rows, weighted by their durations.
---@param values affetto.Array sections x columns
---@param durations affetto.Array by section
---@param run affetto.SectionRun
---@return affetto.Array
function segmentation.average_sections(values, durations, run)
  local range = { run.first, run.last }
  local run_durations = durations:slice(range)
  return (run_durations / run_durations:sum()):dot(values:slice(range))
end

--- A frame next to silence, or at either end, is partly silent. It is replaced by its other
--- neighbour, so that padding a track changes nothing.
---@param input affetto.DynamicInput
---@return affetto.Array frames x features
function segmentation.replace_boundary_frames(input)
  local values = input.frames.values
  local is_silent = values:column(input.level_column):isnan()
  local padded = array.concat({ array.ones(1), is_silent, array.ones(1) })
  local follows_silence, precedes_silence = padded:slice({ 1, -3 }), padded:slice({ 3, -1 })
  local shifts = (follows_silence - precedes_silence) * (1 - is_silent)
  return values:take(array.range(1, #values) + shifts)
end

---@param section_starts affetto.Array
---@param times affetto.Array ascending
---@return affetto.Array
local function find_section_indices(section_starts, times)
  local starts, indices, section = section_starts:totable(), times:totable(), 1
  for frame, time in ipairs(indices) do
    while section < #starts and starts[section + 1] <= time do
      section = section + 1
    end
    indices[frame] = section
  end
  return array(indices)
end

--- Expands one row per segment to one row per frame. Overlapping segments are interpolated linearly.
---@param segment_indices affetto.Array by frame
---@param values affetto.Array segments x columns
---@return affetto.Array frames x columns
function segmentation.expand_to_frames(segment_indices, values)
  return Series.new(values, 1, 1):at(segment_indices)
end

--- Subtracts from each frame's values the mean of its segment. A missing value becomes 0.
---@param track {frame_ranges: affetto.Range[], segment_indices: affetto.Array}
---@param values affetto.Array frames x columns
---@return affetto.Array
function segmentation.centre_by_segment(track, values)
  local means = array.stack(list.map(track.frame_ranges, function(range)
    return values:slice(range):nanmean(1)
  end))
  return (values - segmentation.expand_to_frames(track.segment_indices, means)):fill_nan(0)
end

--- A run's disjoint segments. With `overlap`, a run that needs several has one around each section.
---@param sections affetto.Sections
---@param run affetto.SectionRun
---@param options affetto.SegmentationOptions
---@return affetto.Segment[]
local function list_segments(sections, run, options)
  local segment_seconds = options.segment_seconds or DEFAULT_SEGMENT_SECONDS
  local disjoint = split_run(sections.durations, run, segment_seconds)
  if not options.overlap or #disjoint == 1 then
    return disjoint
  end
  local windows = {}
  for section = run.first, run.last do
    local window = segmentation.find_window(sections.durations, run, section, segment_seconds)
    ---@cast window affetto.Segment
    window.centre_time = sections.starts[section] + sections.durations[section] / 2
    window.nominal_seconds = segment_seconds
    table.insert(windows, window)
  end
  return windows
end

--- The first frame of each section, followed by the frame count plus 1.
---@param section_indices affetto.Array by frame
---@param section_count integer
---@return integer[]
local function find_first_frames(section_indices, section_count)
  local indices, first_frames, frame = section_indices:totable(), {}, 1
  for section = 1, section_count + 1 do
    while frame <= #indices and indices[frame] < section do
      frame = frame + 1
    end
    first_frames[section] = frame
  end
  return first_frames
end

--- Writes a linear transition from segment `index` - 1 to `index`, which then holds until `last_frame`.
---@param segment_indices affetto.Array by frame
---@param frames affetto.Series
---@param centre_times number[] of the two segments
---@param index integer
---@param last_frame integer
local function write_transition(segment_indices, frames, centre_times, index, last_frame)
  local from = (centre_times[1] - frames.start) * frames.rate + 1
  local to = (centre_times[2] - frames.start) * frames.rate + 1
  for frame = math.max(1, math.ceil(from)), last_frame do
    segment_indices[frame] = index - 1 + math.min(1, (frame - from) / (to - from))
  end
end

---@param input affetto.DynamicInput
---@param options affetto.SegmentationOptions
---@return affetto.SegmentedTrack
function segmentation.segment_track(input, options)
  local sections, times, frame_rate = input.sections, input.frames:times(), input.frames.rate
  local section_indices = find_section_indices(sections.starts, times)
  local first_frames = find_first_frames(section_indices, #sections.starts)
  local segments, frame_ranges, durations = {}, {}, {}
  local segment_indices = array.zeros(#times)
  for _, run in ipairs(options.stable_runs or { { first = 1, last = #sections.starts } }) do
    local previous_centre_time
    for _, segment in ipairs(list_segments(sections, run, options)) do
      local first_frame, last_frame =
        first_frames[segment.first], first_frames[segment.last + 1] - 1
      if last_frame >= first_frame then
        local index = #frame_ranges + 1
        segments[index] = segment
        frame_ranges[index] = { first_frame, last_frame }
        durations[index] = segment.nominal_seconds or (last_frame - first_frame + 1) / frame_rate
        if previous_centre_time then
          local centre_times = { previous_centre_time, segment.centre_time }
          write_transition(segment_indices, input.frames, centre_times, index, last_frame)
        else
          for frame = first_frame, last_frame do
            segment_indices[frame] = index
          end
        end
        previous_centre_time = segment.centre_time
      end
    end
  end
  local track = {
    segments = segments,
    frame_ranges = frame_ranges,
    durations = array(durations),
    segment_indices = segment_indices,
    section_indices = section_indices,
    elapsed_seconds = (times - sections.starts[1]):reshape(#times, 1),
    frame_rate = frame_rate,
  }
  track.centred_features =
    segmentation.centre_by_segment(track, segmentation.replace_boundary_frames(input))
  return track
end

return segmentation
