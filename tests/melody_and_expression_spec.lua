local af = require("affetto")
local core = require("affetto.core")
local feature_support = require("feature_support")
local groups = require("affetto.features.descriptors.groups")
local list = require("affetto.util.list")
local support = require("support")

local RATE, SECONDS = 22050, 6
local GROUP_NAMES = { "melody", "degrees", "articulation", "vibrato", "glide" }
local COLUMN_NAMES = groups.list_column_names(GROUP_NAMES)
local TIMES = af.array.range(0, SECONDS * RATE - 1) / RATE
local NOISE = support.make_normal(SECONDS * RATE, nil, 1) * 0.1

local function compute_by_name(samples, rate)
  local step = af.features.descriptors({ groups = GROUP_NAMES })
  local values = {}
  for index, value in pairs(step:apply(samples, { rate = rate or RATE })) do
    values[COLUMN_NAMES[index]] = value
  end
  return values
end

--- Asserts that `expected` is the largest of the columns that `pattern` lists.
local function assert_largest(expected, pattern, values)
  local names = core.expand_column_pattern(pattern)
  assert.equal(expected, names[af.array(list.take(values, names)):argmax()])
end

--- Three repetitions of I-IV-V-I.
local function synthesise_cadences(tonic, mode, rate)
  local cadence = feature_support.make_cadence(tonic, mode)
  return feature_support.make_chords(list.concat(cadence, cadence, cadence), rate or RATE)
end

--- Sines at the given MIDI notes, in turn, for `note_seconds` each.
local function synthesise_melody(notes, note_seconds)
  return af.array.concat(list.map(list.range(math.floor(SECONDS / note_seconds)), function(index)
    local hz = feature_support.midi_to_hz(notes[(index - 1) % #notes + 1])
    return support.make_sine(hz, note_seconds, RATE, 0.3)
  end))
end

--- Four harmonics over faint noise. `cycles` is the fundamental's phase at each of TIMES.
local function synthesise_tone(cycles)
  local sum = NOISE * 0.01
  for harmonic = 1, 4 do
    sum = sum + (cycles * (2 * math.pi * harmonic)):sin() * (0.2 / harmonic)
  end
  return sum
end

describe("the group degrees", function()
  it("finds the triads of a cadence in any key and tuning", function()
    for _, tonic in ipairs({ 55, 60.4 }) do
      for _, mode in ipairs({ "major", "minor" }) do
        local values = compute_by_name(synthesise_cadences(tonic, mode))
        local prefix = "degrees_" .. mode .. "_triad"
        assert_largest(prefix .. "0", "degrees_{major,minor}_triad{0..11}", values)
        assert_largest(prefix .. "5", prefix .. "{1,2,3,4,5,6,8,9,10,11}", values)
        assert.is_true(values.degrees_major_triad7 > 2 * values.degrees_minor_triad7)
      end
    end
  end)

  it("finds them under noise bursts", function()
    local bursts = NOISE * ((TIMES * 4 % 1) * -12):exp() * 10
    local values = compute_by_name(synthesise_cadences(57, "minor") + bursts)
    assert_largest("degrees_minor_triad0", "degrees_{major,minor}_triad{0..11}", values)
  end)
end)

describe("the group melody", function()
  it("finds the melody's scale degree and the key's mode", function()
    for _, case in ipairs({ { 57, "major", 4 }, { 62, "minor", 3 }, { 62, "major", 7 } }) do
      local tonic, mode, degree = table.unpack(case)
      local melody = synthesise_melody({ tonic + 12 + degree }, SECONDS) * 0.3
      assert_largest(
        ("melody_%s_key_degree%d"):format(mode, degree),
        "melody_{major,minor}_key_degree{0..11}",
        compute_by_name(synthesise_cadences(tonic, mode) + melody)
      )
    end
  end)

  it("distinguishes rising from falling intervals", function()
    local rising = compute_by_name(synthesise_melody({ 72, 75, 78, 81 }, 0.5))
    local falling = compute_by_name(synthesise_melody({ 81, 78, 75, 72 }, 0.5))
    assert_largest("melody_interval3", "melody_interval{1..11}", rising)
    assert_largest("melody_interval9", "melody_interval{1..11}", falling)
  end)
end)

describe("the group articulation", function()
  it("distinguishes struck sounds from their reversal, and from smooth modulation", function()
    local phase = TIMES * 2 % 1
    local struck = compute_by_name(NOISE * (phase * -4):exp())
    local reversed = compute_by_name(NOISE * ((1 - phase) * -4):exp())
    local smooth = compute_by_name(NOISE * (support.make_sine(2, SECONDS, RATE, 0.8) + 1))
    for band = 1, 4 do
      local skewness = "articulation_60ms_skewness_band" .. band
      assert.is_true(struck[skewness] > 1.5)
      assert.is_true(reversed[skewness] < -1.5)
      assert.near(0, smooth[skewness], 0.3)
      local uniformity = "articulation_60ms_uniformity_band" .. band
      assert.is_true(smooth[uniformity] > struck[uniformity] + 0.1)
    end
  end)
end)

describe("the group vibrato", function()
  local function synthesise_vibrato(hz)
    local deviation_hz = 12
    return synthesise_tone(
      TIMES * 440 + support.make_sine(hz, SECONDS, RATE, deviation_hz / hz) / (2 * math.pi)
    )
  end

  it("identifies the rate of frequency modulation", function()
    local pattern = "vibrato_band2_{0,2.3,3.9,7,11.7,21.1}hz"
    assert_largest("vibrato_band2_3.9hz", pattern, compute_by_name(synthesise_vibrato(5.5)))
    assert_largest("vibrato_band2_7hz", pattern, compute_by_name(synthesise_vibrato(9)))
  end)

  it("responds less to amplitude modulation", function()
    local tremolo = synthesise_tone(TIMES * 440) * (support.make_sine(5.5, SECONDS, RATE, 0.3) + 1)
    local name = "vibrato_band2_3.9hz"
    local difference = compute_by_name(synthesise_vibrato(5.5))[name]
      - compute_by_name(tremolo)[name]
    assert.is_true(difference > math.log(4))
  end)
end)

describe("the group glide", function()
  local function synthesise_glide(semitones_per_second)
    local exponent = semitones_per_second * math.log(2) / 12
    return synthesise_tone(((TIMES - SECONDS / 2) * exponent):exp() * (440 / exponent))
  end

  it("measures the direction and extent of a glide, and its lack of intonation", function()
    local rising, falling =
      compute_by_name(synthesise_glide(1)), compute_by_name(synthesise_glide(-1))
    local steady = compute_by_name(synthesise_tone(TIMES * 446))
    assert.is_true(rising.glide_octave4_direction > 0.05)
    assert.near(-rising.glide_octave4_direction, falling.glide_octave4_direction, 0.02)
    assert.is_true(rising.glide_octave4_extent > steady.glide_octave4_extent + 2)
    assert.is_true(rising.glide_persistence > 0.8)
    assert.is_true(rising.glide_octave5_coherence > 0.8)
    assert.near(0, rising.glide_octave4_intonation, 0.15)
    assert.is_true(steady.glide_octave4_intonation > 0.4)
  end)
end)

describe("the groups of melody and expression", function()
  it("do not depend on gain, or on the sample rate from 16 kHz up", function()
    local expected = compute_by_name(synthesise_cadences(57, "major"))
    local quiet = compute_by_name(synthesise_cadences(57, "major") / 30)
    local low_rate = compute_by_name(synthesise_cadences(57, "major", 16000), 16000)
    for name, value in pairs(expected) do
      assert.near(value, quiet[name], 0.01, name)
      assert.near(value, low_rate[name], 0.05, name)
    end
  end)

  it("are finite for a pure tone, clicks and the shortest track", function()
    for _, samples in ipairs({
      support.make_sine(10000, SECONDS, RATE, 0.5),
      feature_support.make_clicks(
        list.map(list.range(25), function(index)
          return index / 5
        end),
        SECONDS,
        RATE
      ),
      NOISE:slice({ 1, 5 * RATE // 2 }),
    }) do
      for name, value in pairs(compute_by_name(samples)) do
        assert.is_true(math.abs(value) < 100, name)
      end
    end
  end)
end)

describe("the default recipe", function()
  local function list_groups(dataset, ignore_gain)
    local recipe = require("affetto.recipes.default").default(dataset, ignore_gain)
    return list.sort_keys(af.recipe(recipe).nodes[1].step:identity().component_versions)
  end

  it("selects the extended groups for pooled corpora only", function()
    local single = { target_type = { is_time_varying = false } }
    local pooled = list.merge(single, { corpora = { {}, {} } })
    for _, name in ipairs(GROUP_NAMES) do
      assert.is_false(list.contains(list_groups(single), name))
      assert.is_true(list.contains(list_groups(pooled, true), name))
    end
    assert.is_true(list.contains(list_groups(pooled), "level"))
    assert.is_false(list.contains(list_groups(pooled, true), "level"))
  end)
end)
