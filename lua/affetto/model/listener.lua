--- Live predictions twice per second of audio, with none in silence: what `affetto listen` prints.
local Series = require("affetto.data.series")
local SilenceGate = require("affetto.pipeline.silence_gate")
local Stream = require("affetto.pipeline.stream")
local array = require("affetto.data.array")
local options = require("affetto.util.options")
local streaming = require("affetto.model.streaming")
local target_specs = require("affetto.targets.specs")

local READINGS_PER_SECOND = 2
--- After this many silent readings in a row, which take 2 s of silence, the state is discarded.
local RESET_READING_COUNT = 3
--- While a reading waits for rows that the resampler holds, input is requested in blocks this long.
local POLL_SECONDS = 0.01
local TIME_TOLERANCE_SECONDS = 1e-6

local OPTIONS = { rate = options.integer(nil, 1000, 768000), channels = Stream.OPTIONS.channels }

--- The prediction for one time.
---@class affetto.Reading
---@field time number seconds since the start of the input
---@field is_silent boolean whether the last second is silence or low-level stationary noise
---@field values table<string, number>? by target name; nil in silence and before a model's first prediction

--- A stream of a causal model behind a silence gate. It can be a to-be-closed variable.
---@class affetto.Listener
---@field private model affetto.Model
---@field private settings {rate: integer, channels: integer}
---@field private downmix affetto.Stream
---@field private gate affetto.SilenceGate
---@field private stream affetto.Stream? nil during a long silence
---@field private stream_start number the time at which `stream` was opened
---@field private predictions affetto.Series? its rows from the last one before the next reading on
---@field private held_blocks affetto.Array[] without a stream, the mono samples since the last reading
---@field private pending affetto.Reading[] not yet returned
---@field private frame_count integer
---@field private mono_count integer
---@field private reading_count integer
---@field private silent_count integer
local Listener = { __name = "affetto.Listener" }
Listener.__index = Listener

--- Raises with the reason, unless the model predicts time-varying targets causally from audio.
---@param model affetto.Model
function Listener.check_model(model)
  model:check_rates_audio()
  streaming.check_model(model)
end

---@param model affetto.Model
---@param listen_options affetto.StreamOptions
---@return affetto.Listener
function Listener.open(model, listen_options)
  local settings = options.check("listen", listen_options, OPTIONS)
  options.check_value("listen", "rate", settings.rate, OPTIONS.rate)
  Listener.check_model(model)
  local self = setmetatable({
    model = model,
    settings = settings,
    downmix = Stream.open("audio", settings, function(source)
      return source.root
    end),
    gate = SilenceGate.new(settings.rate),
    held_blocks = {},
    pending = {},
    frame_count = 0,
    mono_count = 0,
    reading_count = 0,
    silent_count = 0,
  }, Listener)
  self:open_model_stream(0)
  return self
end

---@private
---@param start_time number
function Listener:open_model_stream(start_time)
  self.stream = streaming.open_checked(self.model, { rate = self.settings.rate })
  self.stream_start, self.predictions = start_time, nil
end

--- The number of input frames that precede a reading.
---@private
---@param reading_index integer
---@return integer
function Listener:count_frames_before(reading_index)
  return reading_index * self.settings.rate // READINGS_PER_SECOND
end

---@private
---@param rows affetto.Series
function Listener:append_predictions(rows)
  local previous = self.predictions
  self.predictions = previous
      and Series.new(array.stack({ previous.values, rows.values }), rows.rate, previous.start)
    or rows
end

--- Interpolates the predictions as Model:predict does, and drops the rows that are no longer needed.
---@private
---@param reading affetto.Reading
---@param is_last boolean whether no more rows will come
---@return boolean is_complete false if a row that it needs is still to come
function Listener:fill_reading(reading, is_last)
  local predictions, time = self.predictions, reading.time - self.stream_start
  if not predictions or time < predictions.start - TIME_TOLERANCE_SECONDS then
    return true
  end
  local row_count, rate = #predictions.values, predictions.rate
  local last_time = predictions.start + (row_count - 1) / rate
  if row_count == 0 or time > last_time + TIME_TOLERANCE_SECONDS and not is_last then
    return is_last
  end
  if not reading.is_silent then
    local ratings = assert(self.model.info.ratings)
    local row = target_specs.clip(predictions:at(array({ time })), ratings)[1]
    reading.values = {}
    for index, rating in ipairs(ratings) do
      reading.values[rating.name] = row[index]
    end
  end
  local used_count = math.min(row_count - 1, math.floor((time - predictions.start) * rate))
  local values = Stream.drop_rows(predictions.values, math.max(0, used_count))
  self.predictions = Series.new(values, rate, predictions.start + math.max(0, used_count) / rate)
  return true
end

--- Moves the complete readings from `pending` to `readings`.
---@private
---@param readings affetto.Reading[]
---@param is_last boolean
function Listener:collect_readings(readings, is_last)
  while self.pending[1] and self:fill_reading(self.pending[1], is_last) do
    table.insert(readings, table.remove(self.pending, 1))
  end
end

---@private
---@param readings affetto.Reading[] receives those that were pending
function Listener:finish_model_stream(readings)
  if self.stream then
    self:append_predictions(self.stream:finish())
  end
  self:collect_readings(readings, true)
  self.stream, self.predictions = nil, nil
end

---@private
---@param mono affetto.Array
function Listener:push_mono(mono)
  self.mono_count = self.mono_count + #mono
  if self.stream then
    self:append_predictions(self.stream:push(mono))
  elseif #mono > 0 then
    table.insert(self.held_blocks, mono)
  end
end

--- Starts afresh from the previous reading's time, so that the music's onset is included.
---@private
function Listener:restart()
  local held = array.stack(self.held_blocks)
  local recent_count = self.mono_count - self:count_frames_before(self.reading_count - 1)
  self:open_model_stream((self.reading_count - 1) / READINGS_PER_SECOND)
  self:append_predictions(self.stream:push(Stream.drop_rows(held, #held - recent_count)))
end

--- Queues the reading whose last sample has just arrived.
---@private
---@param readings affetto.Reading[]
function Listener:add_reading(readings)
  self.reading_count = self.reading_count + 1
  local time = self.reading_count / READINGS_PER_SECOND
  local is_silent = self.gate:is_silent(time)
  self.silent_count = is_silent and self.silent_count + 1 or 0
  if self.silent_count >= RESET_READING_COUNT then
    self:finish_model_stream(readings)
  elseif not self.stream then
    self:restart()
  end
  self.held_blocks = {}
  table.insert(self.pending, { time = time, is_silent = is_silent })
end

--- The number of frames to read next, so that no reading waits for input that it does not need.
---@return integer
function Listener:count_needed_frames()
  local count = self:count_frames_before(self.reading_count + 1) - self.frame_count
  if #self.pending > 0 then
    return math.min(count, math.ceil(POLL_SECONDS * self.settings.rate))
  end
  return count
end

--- Takes the next block of audio, and returns the readings that it completes, possibly none.
---@param block affetto.Array a vector, or samples x channels
---@return affetto.Reading[]
function Listener:push(block)
  local samples = Stream.check_samples(block, self.settings.channels)
  local readings, first = {}, 1
  while first <= #samples do
    local missing_count = self:count_frames_before(self.reading_count + 1) - self.frame_count
    local count = math.min(missing_count, #samples - first + 1)
    local part = count == #samples and samples or samples:slice({ first, first + count - 1 })
    local mono = self.downmix:push(part).values
    self.gate:push(mono)
    self:push_mono(mono)
    first, self.frame_count = first + count, self.frame_count + count
    if count == missing_count then
      self:add_reading(readings)
    end
    self:collect_readings(readings, false)
  end
  return readings
end

--- Ends the input, returns any remaining readings, and closes the listener.
---@return affetto.Reading[]
function Listener:finish()
  local readings = {}
  local mono = self.downmix:finish().values
  if #self.pending > 0 then
    self:push_mono(mono)
    self:finish_model_stream(readings)
  end
  self:close()
  return readings
end

--- Releases the listener's memory.
function Listener:close()
  self.downmix:close()
  self.gate:close()
  if self.stream then
    self.stream:close()
  end
end
Listener.__close = Listener.close

return Listener
