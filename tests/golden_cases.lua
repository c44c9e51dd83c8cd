-- The outputs in tests/fixtures/golden.txt: each feature step and each shipped model, on synthetic
-- signals. CASES maps a case's name to the function that computes its snapshot.
local af = require("affetto")
local support = require("support")

local features = af.features
local golden_cases = { CASES = {} }

--- Each descriptor group's name and column count, in column order.
local DESCRIPTOR_GROUPS = {
  { "timbre", 60 },
  { "covariance", 210 },
  { "spectrum", 48 },
  { "texture", 48 },
  { "dynamics", 44 },
  { "variation", 66 },
  { "coupling", 105 },
  { "modulation", 91 },
  { "ripples", 99 },
  { "rhythm", 60 },
  { "meter", 32 },
  { "chords", 69 },
  { "key", 40 },
  { "mode", 4 },
  { "bispectrum", 56 },
  { "progression", 72 },
  { "dissonance", 36 },
  { "tonalness", 30 },
  { "register", 36 },
  { "contour", 126 },
  { "level", 3 },
}

--- Steps from audio to a series or a vector, other than the descriptors.
local STEP_NAMES = [[
  beats centroid centroid_sd chroma complex_tonalness flux flux_sd harmony key log_mel loudness
  loudness_curve loudness_max mfcc momentary multiplicity onset_rate onset_strength onsets
  pitch_bands power_centroid psychoacoustic pure_tonalness rolloff rolloff_sd roughness sharpness
  sharpness_din spectral_dissonance_hk spectral_dissonance_sethares stationary_loudness tempo
  timbral_width tonal_dissonance_hk tonal_dissonance_sethares track_key
]]

--- Harmonic tones at the MIDI notes `pitches`, sounding together.
local function synthesise_chord(pitches, seconds, sample_rate)
  local samples = 0
  for _, pitch in ipairs(pitches) do
    local frequency = 440 * 2 ^ ((pitch - 69) / 12)
    for harmonic = 1, 4 do
      samples = samples
        + support.make_sine(frequency * harmonic, seconds, sample_rate, 0.08 / harmonic)
    end
  end
  return samples
end

--- I-IV-V-I in D major, 20 cents sharp, with noise bursts at 150 beats per minute.
local function synthesise_cadence(sample_rate)
  local chords = {}
  for index, root in ipairs({ 50.2, 55.2, 57.2, 50.2 }) do
    chords[index] = synthesise_chord({ root, root + 7, root + 16 }, 1.6, sample_rate)
  end
  local samples = af.array.concat(chords)
  local times = af.array.range(0, #samples - 1) / sample_rate
  local envelope = ((times % 0.4) * -30):exp() * 0.1 + 0.002
  return samples + support.make_normal(#samples, nil, 3) * envelope
end

--- Two sections with digital silence between them: a quiet melody, then a distorted cadence.
local function synthesise_sections(sample_rate)
  return af.array.concat({
    support.make_melody(2, 8, sample_rate) * 0.2,
    af.array.zeros(sample_rate // 2),
    (synthesise_cadence(sample_rate) * 5):tanh() * 0.7,
    support.make_melody(4, 2, sample_rate),
  })
end

local SIGNALS = {
  melody = {
    sample_rate = 22050,
    synthesise = function(sample_rate)
      return support.make_melody(1, 6, sample_rate)
    end,
  },
  cadence = { sample_rate = 44100, synthesise = synthesise_cadence },
  upsampled = { sample_rate = 16000, synthesise = synthesise_cadence },
  -- At another rate, the silence would hold the resampler's rounding errors, which vary by processor.
  sections = { sample_rate = 22050, synthesise = synthesise_sections },
}

local signal_paths = {}
local function get_signal_path(name)
  if not signal_paths[name] then
    local signal = SIGNALS[name]
    local samples = signal.synthesise(signal.sample_rate)
    signal_paths[name] = support.write_audio(name .. ".wav", samples, { rate = signal.sample_rate })
  end
  return signal_paths[name]
end

--- Each column's mean, standard deviation and randomly weighted mean. The last depends on the order
--- of the rows, so detects a shift in time.
local function record_matrix(matrix)
  local row_count, column_count = matrix:shape()
  local values = matrix:copy("float64"):fill_nan(0)
  local weights = af.array.random(row_count, 1, { seed = 1, dtype = "float64" }) ^ 4
  return {
    shape = ("%d x %d"):format(row_count, column_count),
    nan_count = ("%d"):format(matrix:isnan():sum()),
    mean = values:mean(1):totable(),
    std = values:std(1):totable(),
    weighted_mean = ((values * weights):sum(1) / weights:sum()):totable(),
  }
end

local function record_output(output)
  if af.array.is_array(output) then
    return { values = output:totable() }
  end
  local record = record_matrix(output.values)
  record.timing = ("rate %.6g, start %.6g"):format(output.rate, output.start)
  return record
end

local function add_step_case(name, signal_name, create_recipe)
  golden_cases.CASES[name .. " on " .. signal_name] = function()
    return record_output(create_recipe():apply(get_signal_path(signal_name)))
  end
end

local function record_descriptor_groups(vector)
  local record, offset = { column_count = tostring(#vector) }, 0
  for _, group in ipairs(DESCRIPTOR_GROUPS) do
    local name, column_count = table.unpack(group)
    record[name] = vector:slice({ offset + 1, offset + column_count }):totable()
    offset = offset + column_count
  end
  return record
end

for signal_name in pairs(SIGNALS) do
  golden_cases.CASES["descriptors on " .. signal_name] = function()
    return record_descriptor_groups(features.descriptors():apply(get_signal_path(signal_name)))
  end
end

add_step_case("track_summary", "sections", features.track_summary)

golden_cases.CASES["descriptors without level on melody"] = function()
  return record_output(features.descriptors({ level = false }):apply(get_signal_path("melody")))
end

golden_cases.CASES["sections on sections"] = function()
  local record = {}
  for index, row in pairs(features.sections():apply(get_signal_path("sections")).values) do
    record[index .. ".start_and_seconds"] = { row[1], row[2] }
    for name, values in pairs(record_descriptor_groups(row:slice({ 3, -1 }))) do
      record[index .. "." .. name] = values
    end
  end
  return record
end

--- The settings that select the outputs of release 0.1.0, which its models depend on. The present
--- defaults have their own tests.
local RELEASED_SETTINGS = {
  beats = { correct_octave = false },
  momentary = { remove_dc = false },
  psychoacoustic = { correct_octave = false },
  tempo = { correct_octave = false },
}

local function get_constructor(name)
  return function()
    return features[name](RELEASED_SETTINGS[name])
  end
end

for name in STEP_NAMES:gmatch("%S+") do
  add_step_case(name, "melody", get_constructor(name))
  add_step_case(name, "cadence", get_constructor(name))
end

for name in ("beats chroma key mfcc momentary onsets tempo track_key"):gmatch("%S+") do
  add_step_case(name, "sections", get_constructor(name))
end

for name, settings in pairs({
  chroma = { tuning = 0.2, window = 0.1, hop = 0.1, rate = 16000 },
  key = { tuning = 0.2, window = 2, hop = 0.5 },
  mfcc = { bands = 26, coefficients = 26, low = 100, high = 6000 },
  onsets = { threshold = 2 },
  track_key = { tuning = 0.2 },
}) do
  add_step_case(name .. " with settings", "cadence", function()
    return features[name](settings)
  end)
end

add_step_case("even_gain", "sections", features.even_gain)
add_step_case("summary", "cadence", function()
  return af.recipe({ features.mfcc({ coefficients = 5 }), features.summary() })
end)

golden_cases.CASES["functions of partials and levels"] = function()
  local frequencies = { 220, 277.2, 329.6, 440, 466.2 }
  local record = {}
  for _, measures in ipairs({
    features.dissonance_of_partials(frequencies, { 1, 0.8, 0.6, 0.5, 0.4 }),
    features.sonority_of_partials(frequencies, { 70, 66, 64, 60, 58 }),
    features.loudness_of_levels(af.array.range(70, 43, -1)),
  }) do
    for name, value in pairs(measures) do
      record[name] = type(value) == "number" and { value } or value:totable()
    end
  end
  return record
end

for name, is_timeline in pairs({ ["shipped model"] = false, ["shipped timeline model"] = true }) do
  golden_cases.CASES[name .. " on sections"] = function()
    local prediction = af.shipped({ timeline = is_timeline }):predict(get_signal_path("sections"))
    local record = {}
    for field, value in pairs(prediction) do
      if af.array.is_array(value) then
        record[field] = value:totable()
      elseif type(value) == "number" then
        record[field] = { value }
      elseif type(value) == "boolean" then
        record[field] = tostring(value)
      end
    end
    return record
  end
end

return golden_cases
