local Series = require("affetto.data.series")
local Source = require("affetto.pipeline.source")
local af = require("affetto")
local audio_validation = require("affetto.pipeline.audio_validation")
local dc_offset = require("affetto.features.dc_offset")
local executor = require("affetto.pipeline.executor")
local feature_sets = require("affetto.recipes.feature_sets")
local feature_support = require("feature_support")
local list = require("affetto.util.list")
local support = require("support")

local RATE = 16000

local function remove_dc(samples, is_causal)
  local source = Source.from_series({ Series.new(samples:reshape(#samples, 1), RATE) }, "audio")
  local node = dc_offset
    .connect_removal(source.root, is_causal)
    :add_stage("columns", { cols = 1, first = 1, count = 1 }, { kind = "series" })
  return executor.compute_series(node, source.items)[1].values:flatten()
end

local function make_noise(seconds)
  return af.array(feature_support.make_noise(seconds, RATE, 1), "float32")
end

local function compute_max_difference(expected, actual)
  return (expected - actual):abs():max()
end

describe("a DC offset", function()
  local chords = feature_support.make_chords(feature_support.make_cadence(60, "major"), RATE)
  local music = af.array.concat({ chords, af.array.zeros(RATE // 2), chords * 0.1 })
  music = music + feature_support.make_noise(4.5, RATE, 1) * 0.01

  local function compute_features(set, samples, settings)
    local result = feature_sets[set](settings):apply(samples, { rate = RATE })
    return (result.values or result):fill_nan(-1)
  end

  for _, set in ipairs(list.sort_keys(feature_sets)) do
    if feature_sets[set]().definition.options.remove_dc then
      it("does not change the set " .. set, function()
        local expected = compute_features(set, music)
        local difference = (compute_features(set, music - 0.05) - expected):abs()
        assert.is_true(difference:sum() <= 0.002 * expected:abs():sum())
      end)
    end
  end

  it("does not hide silence from the silence check", function()
    local dither = (af.array.random(#music) - 0.5) / 16384
    local signals = list.map({ music * 0 + 0.02, dither - 0.02, music + 0.02 }, function(samples)
      return Series.new(samples:reshape(#samples, 1), RATE)
    end)
    local source = Source.from_series(signals, "audio")
    local peaks = audio_validation.connect_peaks(source)
    executor.run({ peaks }, source.items)
    audio_validation.check_silence(peaks)
    assert.matches("silent", source.failures[1])
    assert.matches("silent", source.failures[2])
    assert.is_nil(source.failures[3])
  end)

  it("does not move the centroid of a tone, unless remove_dc is false", function()
    for _, seconds in ipairs({ 0.2, 2 }) do
      local tone = support.make_sine(2000, seconds, RATE, 0.02)
      local expected = compute_features("centroid", tone):mean()
      assert.near(expected, compute_features("centroid", tone + 0.02):mean(), 1)
      assert.is_true(compute_features("centroid", tone + 0.02, { remove_dc = false }):mean() < 1500)
    end
  end)
end)

describe("DC offset removal", function()
  it("leaves audio without an offset unchanged, beyond the window", function()
    local noise = make_noise(80)
    assert.equal(0, compute_max_difference(noise, remove_dc(noise)))
  end)

  it("leaves zero-mean audio unchanged, even if its median is not zero", function()
    local pulses = af.array.concat({ make_noise(4) + 0.05, make_noise(1) - 0.2 })
    local zero_mean = af.array(pulses - pulses:mean(), "float32")
    assert.equal(0, compute_max_difference(zero_mean, remove_dc(zero_mean)))
  end)

  it("restores a click track, whose mean is not zero", function()
    local clicks = feature_support.make_clicks(af.array.range(0.1, 3.9, 0.25):totable(), 4, RATE)
    assert.equal(0, compute_max_difference(clicks, remove_dc(clicks)))
    assert.is_true(compute_max_difference(clicks, remove_dc(clicks + 0.05)) < 1e-6)
  end)

  it("follows a step in the offset within 1 s", function()
    local tone = support.make_sine(440, 17, RATE, 0.1)
    local actual = remove_dc(af.array.concat({ tone + 0.1, tone - 0.2 }))
    assert.is_true(compute_max_difference(tone, actual:slice({ 1, #tone })) < 1e-5)
    assert.is_true(
      compute_max_difference(tone:slice({ -16 * RATE, -1 }), actual:slice({ -16 * RATE, -1 }))
        < 1e-5
    )
  end)

  it("keeps digital silence around a recording with an offset", function()
    local silence, tone = af.array.zeros(3 * RATE), support.make_sine(440, 1, RATE, 0.1)
    local expected = af.array.concat({ silence, tone, silence })
    local actual = remove_dc(af.array.concat({ silence, tone + 0.1, silence }))
    assert.is_true(compute_max_difference(expected, actual) < 1e-5)
  end)

  it("causally, cancels an offset from the first sample, and keeps digital silence", function()
    local function remove_causally(samples)
      return remove_dc(samples, true)
    end
    local tone, silence = support.make_sine(440, 2, RATE, 0.1), af.array.zeros(RATE)
    local actual = remove_causally(af.array.concat({ tone, silence }) + 0.2)
    assert.is_true(compute_max_difference(remove_causally(tone), actual:slice({ 1, #tone })) < 1e-6)
    local second_half = { RATE, 2 * RATE }
    assert.is_true(
      compute_max_difference(tone:slice(second_half), actual:slice(second_half)) < 1e-4
    )
    assert.equal(0, actual:slice({ -RATE // 2, -1 }):abs():max())
  end)

  it("turns a constant into silence, and keeps the length of very short audio", function()
    assert.equal(0, remove_dc(af.array.ones(RATE + 7) * 0.3):abs():max())
    for _, sample_count in ipairs({ 1, 511, 512, 519 }) do
      assert.equal(sample_count, #remove_dc(af.array.ones(sample_count)))
    end
  end)
end)
