--- What `inspect` computes about a dataset before any model is fitted: the targets' distributions and
--- correlations, inter-rater reliability, and unusable or duplicate audio. report/inspection.lua renders it.
local AnnotationMatrix = require("affetto.datasets.annotation_matrix")
local Source = require("affetto.pipeline.source")
local agreement = require("affetto.datasets.agreement")
local array = require("affetto.data.array")
local audio_validation = require("affetto.pipeline.audio_validation")
local core = require("affetto.core")
local executor = require("affetto.pipeline.executor")
local fingerprints = require("affetto.pipeline.fingerprints")
local list = require("affetto.util.list")
local progress = require("affetto.util.progress")

local diagnostics = {}

local NAN = 0 / 0
local BIN_COUNT = 12

--- One target's aggregated ratings over all observations.
---@class affetto.Distribution
---@field missing_count integer of tracks
---@field mean number
---@field standard_deviation number of the sample
---@field min number
---@field median number
---@field max number
---@field histogram {counts: affetto.Array, low: number, bin_width: number}

--- The bins span the target's scale, or its values if the scale is not declared.
---@param sorted affetto.Array
---@param target affetto.Rating
---@return {counts: affetto.Array, low: number, bin_width: number}
local function compute_histogram(sorted, target)
  local low = target.min or #sorted > 0 and sorted[1] or 0
  local high = target.max or #sorted > 0 and sorted[#sorted] or 0
  local bin_width = math.max(high - low, 1e-3 * math.abs(low), 1e-9) / BIN_COUNT
  local bins = (((sorted - low) / bin_width):floor() + 1):clip(1, BIN_COUNT)
  local counts = array((select(2, core.sort_by_code(bins, BIN_COUNT))))
  return { counts = counts, low = low, bin_width = bin_width }
end

---@param dataset affetto.Dataset
---@return affetto.Distribution[] by target
function diagnostics.compute_distributions(dataset)
  local observations = dataset:stack_observations()
  return list.map(dataset.ratings, function(target, index)
    local column = observations:column(index)
    local count = #column - math.floor(column:isnan():sum())
    local sorted = column:sort():slice({ 1, count })
    local values = count > 0 and sorted or array({ NAN })
    return {
      missing_count = math.floor(dataset.values:column(index):isnan():sum()),
      mean = values:mean(),
      standard_deviation = values:std() * math.sqrt(count / (count - 1)),
      min = values[1],
      median = (values[(#values + 1) // 2] + values[#values // 2 + 1]) / 2,
      max = values[#values],
      histogram = compute_histogram(sorted, target),
    }
  end)
end

--- The Pearson r of each pair of targets, over the observations that have both; NaN if either is constant.
---@param dataset affetto.Dataset
---@return number[][]
function diagnostics.compute_correlations(dataset)
  local observations = dataset:stack_observations()
  local correlations = list.map(dataset.ratings, function()
    return {}
  end)
  for first = 1, #dataset.ratings do
    for second = first, #dataset.ratings do
      local pair = observations:take(nil, { first, second })
      pair = pair:take((1 - pair:sum(2):isnan()):find())
      local correlation = NAN
      if #pair > 1 and (pair:max(1) - pair:min(1)):min() > 0 then
        local products = (pair - pair:mean(1)):gram()
        correlation = products[1][2] / math.sqrt(products[1][1] * products[2][2])
      end
      correlations[first][second], correlations[second][first] = correlation, correlation
    end
  end
  return correlations
end

--- Each field is a list by target.
---@class affetto.Reliability
---@field iccs affetto.Icc[][]
---@field split_half number[]
---@field ceilings number[]

---@param dataset affetto.Dataset
---@return affetto.Reliability pooled
---@return affetto.Reliability? within_track only for time-varying targets
function diagnostics.compute_reliability(dataset)
  local function compute_measures(annotations, ceilings)
    return {
      iccs = agreement.compute_iccs(annotations),
      split_half = agreement.compute_split_half_reliability(annotations),
      ceilings = ceilings,
    }
  end
  local track_indices = list.range(#dataset.tracks)
  local annotations = AnnotationMatrix.new(dataset, track_indices)
  local ceilings, within_ceilings =
    agreement.compute_dataset_ceilings(dataset, track_indices, annotations)
  local pooled = compute_measures(annotations, ceilings)
  return pooled,
    within_ceilings and compute_measures(annotations:centre_responses(), within_ceilings)
end

---@class affetto.Duplicate
---@field track affetto.Track
---@field original affetto.Track the first track with the same audio
---@field is_identical boolean whether their files have the same bytes

--- The first track with each content, and by track the index of its content among those.
---@param tracks affetto.Track[]
---@return affetto.Track[] distinct_tracks, integer[] content_indices
local function deduplicate_content(tracks)
  local distinct_tracks, content_indices, index_by_digest = {}, {}, {}
  for index, track in ipairs(tracks) do
    local digest = track.audio.digest
    if not index_by_digest[digest] then
      table.insert(distinct_tracks, track)
      index_by_digest[digest] = #distinct_tracks
    end
    content_indices[index] = index_by_digest[digest]
  end
  return distinct_tracks, content_indices
end

---@param tracks affetto.Track[]
---@return affetto.Source
local function open_audio(tracks)
  return Source.from_files(list.pluck(tracks, "path"), list.pluck(tracks, "audio"))
end

--- Decodes every readable file to find damaged, silent and duplicate audio. Matching tracks that the
--- table labels as one piece are reported only if their files are identical.
---@param dataset affetto.Dataset
---@param piece_ids table<integer, integer> by track index
---@return string[] problems, affetto.Duplicate[] duplicates
function diagnostics.check_audio(dataset, piece_ids)
  local readable = dataset:filter(function(track)
    return track.audio
  end)
  if #readable.tracks == 0 then
    return {}, {}
  end
  local distinct_tracks, content_indices = deduplicate_content(readable.tracks)
  local source = open_audio(distinct_tracks)
  local peak_node = audio_validation.connect_peaks(source)
  local fingerprint_node = fingerprints.connect(source)
  local task <close> = progress.start("Checking for damaged and duplicate audio", 1)
  task:begin_step()
  executor.run({ peak_node, fingerprint_node }, source.items)
  audio_validation.check_silence(peak_node)
  local problems, tracks = {}, {}
  local track_source = readable:make_source()
  for index, track in ipairs(readable.tracks) do
    track_source.failures[index] = source.failures[content_indices[index]]
    if track_source.failures[index] then
      table.insert(problems, track_source:describe_failure(index))
    else
      table.insert(tracks, track)
    end
  end
  if #tracks == 0 then
    return problems, {}
  elseif #problems > 0 then -- Duplicate detection needs a source without failures.
    distinct_tracks, content_indices = deduplicate_content(tracks)
    source = open_audio(distinct_tracks)
    fingerprint_node = fingerprints.connect(source)
    executor.run({ fingerprint_node }, source.items)
  end
  local index_by_track, duplicates = list.invert(dataset.tracks), {}
  local original_indices = fingerprints.group_duplicates(fingerprint_node)
  for index, track in ipairs(tracks) do
    local original = distinct_tracks[original_indices[content_indices[index]]]
    local is_identical = track.audio.digest == original.audio.digest
    local piece_id = piece_ids[index_by_track[track]]
    local is_same_piece = piece_id and piece_id == piece_ids[index_by_track[original]]
    if track ~= original and (is_identical or not is_same_piece) then
      table.insert(duplicates, { track = track, original = original, is_identical = is_identical })
    end
  end
  return problems, duplicates
end

return diagnostics
