--- The preparation that only time-varying ratings need: validating their times against the audio,
--- the zero-order hold, and extracting the table's feature columns.
local array = require("affetto.data.array")
local curves = require("affetto.data.curves")
local files = require("affetto.io.files")
local list = require("affetto.util.list")
local text = require("affetto.util.text")

local time_varying = {}

local NAN = 0 / 0
--- Decoders disagree on a file's duration, and a last rating often falls just after its end.
local MAX_OVERRUN_SECONDS = 1
--- Ratings that end before this fraction of every track's audio suggest a wrong time unit.
local MIN_RATED_FRACTION = 0.1
--- At the table's rate, features beyond these limits would be mostly missing values.
local MAX_GRID_ROWS_PER_SAMPLE = 20
local MIN_RELATIVE_RATE = 0.75
--- Logs that fill less than this fraction of the common grid were probably written only on change.
local MIN_FILLED_FRACTION = 0.6
local MAX_HELD_ROWS = 10000000
local TIME_TOLERANCE = 1e-6

--- The latest time at which a track may be rated, in seconds; nil without audio.
---@param track affetto.Track
---@return number?
function time_varying.get_max_time(track)
  return track.audio and track.audio.seconds + MAX_OVERRUN_SECONDS
end

--- Adds a problem to the track's table if its times lie outside its audio. With `time_offset` or
--- `warm_up`, negative times are expected, and aggregation drops them.
---@param record affetto.TrackRecord
---@param settings affetto.DatasetOptions
function time_varying.check_time_range(record, settings)
  local first, last, track = record.first_time, record.last_time, record.track
  if first and first < 0 and not settings.time_offset and not settings.warm_up then
    local message =
      "time is %g s, before the start of the audio: give --time-offset, or --warm-up 0"
    record.csv:add_problem(record:find_line(first), message:format(first))
  end
  if last and track.audio and last > time_varying.get_max_time(track) then
    local message = "ratings overrun the audio: they continue to %g s, but %s ends at %.1f s"
      .. " (see --time-unit and --time-offset)"
    local path = text.sanitise(track.path)
    record.csv:add_problem(record:find_line(last), message:format(last, path, track.audio.seconds))
  end
end

--- Sets each track's `features` from the panel's columns that follow the targets.
---@param dataset affetto.Dataset
---@param names string[]
local function extract_features(dataset, names)
  local function raise_track_error(track, message, ...)
    local location = track.table .. ":" .. track.line
    files.raise_error(location, message:format(text.format_value(track.id), ...))
  end
  local columns = (array.range(1, #names) + #dataset.ratings):totable()
  local feature_curves = list.map(dataset.tracks, function(track)
    local curve = curves.select(track.panel:mean(), columns)
    if #curve.times < 2 then
      raise_track_error(track, "%s needs features at two times or more, but has %d", #curve.times)
    end
    return curve
  end)
  local rate = curves.estimate_rate(list.pluck(feature_curves, "times")) or 1
  for index, curve in ipairs(feature_curves) do
    local track, times = dataset.tracks[index], curve.times
    local is_sparse = (times[#times] - times[1]) * rate > MAX_GRID_ROWS_PER_SAMPLE * #times
    if is_sparse or curves.estimate_rate({ times }) < MIN_RELATIVE_RATE * rate then
      local message = "the features of %s are sampled far below the table's typical rate of %g Hz"
      raise_track_error(track, message, rate)
    end
    track.features = curves.to_series(curve, rate)
  end
  local is_empty = curves.compute_means(feature_curves):nanmean(1):isnan()
  if is_empty:max() == 1 then
    local name = text.format_value(names[is_empty:argmax()])
    files.raise_error(dataset.path, ("the column %s is empty"):format(name))
  end
  dataset.features = names
end

--- Resamples a curve to a regular grid with a zero-order hold: each value lasts until the next.
---@param curve affetto.Curve
---@param rate number in Hz
---@param end_time number in seconds
---@return affetto.Curve
local function resample_with_hold(curve, rate, end_time)
  local sample_times, samples = curve.times:totable(), curve.values:totable()
  local first_step = math.ceil(math.max(0, sample_times[1]) * rate - TIME_TOLERANCE)
  local grid = array.range(first_step, end_time * rate) / rate
  local values = array.zeros(#grid, #samples[1])
  local held_values = array.zeros(#samples[1]) + NAN
  local next_sample = 1
  for index, time in pairs(grid) do
    while sample_times[next_sample] and sample_times[next_sample] <= time + TIME_TOLERANCE do
      held_values = array(samples[next_sample]):fill_nan(held_values)
      next_sample = next_sample + 1
    end
    values[index] = held_values
  end
  return { times = grid, values = values }
end

--- Each rater's last value lasts to the end of the audio, or without audio to the last rated time.
---@param track affetto.Track
---@param rate number in Hz
local function hold_responses(track, rate)
  local responses = track.panel.responses
  local last_time = 0
  for _, response in ipairs(responses) do
    last_time = math.max(last_time, response.curve.times[#response.curve.times])
  end
  local end_time = track.audio and track.audio.seconds or last_time
  if end_time * rate * #responses > MAX_HELD_ROWS then
    local message = "--hold %g would make more than %d rows of %s"
    files.raise_error(track.table, message:format(rate, MAX_HELD_ROWS, text.format_value(track.id)))
  end
  for _, response in ipairs(responses) do
    response.curve = resample_with_hold(response.curve, rate, end_time)
  end
  track.panel = track.panel:filter(function(response)
    return #response.curve.times > 0
  end)
end

--- Notes what was done to the times, and anything that suggests a wrong option.
---@param dataset affetto.Dataset
---@param hold_rate number?
local function add_notes(dataset, hold_rate)
  local filled_fractions = {} -- Of each track that was resampled to a regular grid.
  local overrun_ids = {}
  local max_rated_fraction = 0
  for _, track in ipairs(dataset.tracks) do
    local mean = track.panel:mean()
    local last_time = #mean.times > 0 and mean.times[#mean.times] or 0
    if mean.regridded then
      local is_missing = track.panel:matrix(dataset.ratings[1].name):isnan()
      table.insert(filled_fractions, 1 - is_missing:mean())
    end
    if track.audio and last_time > time_varying.get_max_time(track) then
      table.insert(overrun_ids, track.id)
    end
    local rated_fraction = track.audio and last_time / track.audio.seconds or 1
    max_rated_fraction = math.max(max_rated_fraction, rated_fraction)
  end
  local function add_note(note, ...)
    table.insert(dataset.notes, note:format(...))
  end
  if #filled_fractions > 0 then
    local tracks = text.format_count(#filled_fractions, "track")
    add_note("Raters' times differ in %s, so they were averaged on a regular grid.", tracks)
    if array(filled_fractions):mean() < MIN_FILLED_FRACTION then
      add_note("Raters' logs have long gaps: if rows were written only on change, add --hold 2.")
    end
  end
  if hold_rate then
    add_note("Ratings were resampled at %g Hz with a zero-order hold.", hold_rate)
  end
  if #overrun_ids > 0 then
    add_note("Ratings that overrun the audio are excluded from %s.", text.format_list(overrun_ids))
  end
  if dataset.warm_up then
    add_note("Ratings before %g s are excluded from training and scoring.", dataset.warm_up)
  end
  if max_rated_fraction < MIN_RATED_FRACTION then
    add_note("Only the start of each track is rated: check --time-unit.")
  end
end

--- Applies the hold, and sets the tracks' features and the dataset's notes, in place.
---@param dataset affetto.Dataset
---@param feature_names string[]
---@param hold_rate number? in Hz, for logs that have a row only when the slider moves
function time_varying.prepare_dataset(dataset, feature_names, hold_rate)
  if hold_rate then
    for _, track in ipairs(dataset.tracks) do
      hold_responses(track, hold_rate)
    end
  end
  add_notes(dataset, hold_rate)
  if #feature_names > 0 then
    extract_features(dataset, feature_names)
  end
end

return time_varying
