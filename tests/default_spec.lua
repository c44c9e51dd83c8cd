local af = require("affetto")
local core = require("affetto.core")
local list = require("affetto.util.list")
local safetensors = require("affetto.io.safetensors")
local support = require("support")
local synthetic = require("synthetic")

local RATE = 22050

local function write_wav(samples)
  return support.write_audio("a.wav", samples, { rate = RATE })
end

local function synthesise_track(overrides)
  local style =
    { seconds = 8, rate = RATE, tempo = 4, brightness = 0.6, tonic = 57, mode = "major", seed = 1 }
  for field, value in pairs(overrides) do
    style[field] = value
  end
  return synthetic.make_melody(style)
end

describe("af.learn.weigh", function()
  it("rejects a group that its input does not declare", function()
    local recipe =
      { af.features.descriptors(), af.learn.weigh({ group = "ripple" }), af.learn.gp() }
    support.assert_raises(function()
      af.train(recipe, support.get_corpus())
    end, 'group is "ripple", but the previous step declares no such group')
  end)
end)

describe("ignore_gain", function()
  it("normalises audio to -20 dB, regardless of silent padding", function()
    local padded =
      af.array.concat({ af.array.zeros(5 * RATE), support.make_sine(440, 5, RATE, 0.003) })
    support.assert_close(
      0.1,
      af.features
        .even_gain()
        :apply(padded, { rate = RATE }).values
        :slice({ 5 * RATE + 1, -1 })
        :std(),
      1e-3
    )
  end)

  it("works for the default recipe and for any other", function()
    local loud, quiet = write_wav(synthesise_track({})), write_wav(synthesise_track({}) / 8)
    for _, recipe in ipairs({ "default", support.make_mean_recipe() }) do
      local function measure_gain_effect(ignore_gain)
        local model = af.train(recipe, support.get_corpus(), { ignore_gain = ignore_gain })
        return math.abs(model:predict(loud).arousal - model:predict(quiet).arousal)
      end
      assert.is_true(
        measure_gain_effect(true) < measure_gain_effect(false) / 2
          and measure_gain_effect(true) < 0.01
      )
    end
  end)
end)

for _, recipe in ipairs({ "default", "thorough" }) do
  describe(("the %s recipe%s"):format(recipe, recipe == "thorough" and " #slow" or ""), function()
    local dataset, result
    setup(function()
      dataset = af.dataset(support.get_corpus())
      result = af.evaluate(recipe, dataset, { folds = 3, keep_models = true })
    end)

    it("learns synthetic targets", function()
      assert.is_true(result.scores.mean.r > 0.7, result.scores.mean.r)
    end)

    it("does not leak a test fold's targets or audio into its model", function()
      local values, tracks = dataset.values:copy(), list.extend({}, dataset.tracks)
      for _, track_index in ipairs(result.folds[1].test) do
        local path =
          write_wav(synthesise_track({ seed = track_index, tempo = 2 + track_index / 5 }))
        values[track_index] = -values[track_index]
        tracks[track_index] = setmetatable(
          { path = path, audio = af.audio.info(path) },
          { __index = tracks[track_index] }
        )
      end
      local changed = af.evaluate(
        recipe,
        dataset:with({ values = values, tracks = tracks }),
        { folds = 3, keep_models = true }
      )
      local function digest_fitted_state(evaluation, fold)
        return safetensors.compute_digest(
          list.map(evaluation.folds[fold].model:list_steps(), function(fitted)
            return fitted.state or {}
          end)
        )
      end
      assert.equal(digest_fitted_state(result, 1), digest_fitted_state(changed, 1))
      assert.not_equal(digest_fitted_state(result, 2), digest_fitted_state(changed, 2))
    end)

    it("predicts the same after saving, and on one thread", function()
      local path = support.make_directory() .. "/m"
      local model = result.folds[1].model
      local jobs = core.get_job_count()
      model:save(path)
      local expected = model:predict(support.get_track(1))
      af.configure({ jobs = 1 })
      local actual = af.load(path):predict(support.get_track(1))
      af.configure({ jobs = jobs })
      assert.same(expected, actual)
    end)
  end)
end

describe("with time-varying targets", function()
  --- An amplitude-modulated track. Its target follows the level with a 2 s lag, around a mean that
  --- depends on the tempo.
  local function synthesise_rated_track(seed)
    local seconds = 30
    local uniform = af.array.random(2, nil, { seed = seed })
    local function compute_level(time)
      return (time * (0.4 + 0.4 * uniform[1]) + 6 * uniform[2]):sin()
    end
    local tempo = 2 + 5 * uniform[2]
    local times = af.array.range(4, seconds - 1)
    local samples = synthesise_track({ seconds = seconds, seed = seed, tempo = tempo })
    return samples * (compute_level(af.array.range(0, #samples - 1) / RATE) - 1):exp(),
      times,
      compute_level(times - 2) * 0.3 + (tempo - 4.5) / 5
  end
  local dataset
  setup(function()
    local lines = { "file,time,arousal" }
    for seed = 1, 12 do
      local samples, times, targets = synthesise_rated_track(seed)
      local path = write_wav(samples)
      for row, time in pairs(times) do
        lines[#lines + 1] = ("%s,%g,%.4f"):format(path, time, targets[row])
      end
    end
    dataset = af.dataset(
      support.write_file("time_varying.csv", table.concat(lines, "\n")),
      { timeline = true }
    )
  end)

  it(
    "the default recipe predicts between and within tracks, and reports that it is non-causal",
    function()
      local result = af.evaluate("default", dataset, { folds = 4 })
      assert.is_true(result.within.arousal.r > 0.85, result.within.arousal.r)
      assert.is_true(result.scores.mean.r2 > 0.6, result.scores.mean.r2)
      assert.matches("The model is non%-causal", tostring(result))
    end
  )

  it("later audio affects the default recipe, but not the causal one", function()
    local samples = synthesise_rated_track(99)
    local altered = af.array.concat({
      samples:slice({ 1, 15 * RATE }),
      support.make_normal(15 * RATE, nil, 1) * 0.2,
    })
    for recipe, is_non_causal in pairs({ causal = false, default = true }) do
      local model = af.train(recipe, dataset)
      local original, modified =
        table.unpack(model:predict({ write_wav(samples), write_wav(altered) }))
      local difference = (original.arousal - modified.arousal):abs()
      assert.same(
        { is_non_causal, is_non_causal },
        { model.info.hears_future, (difference * original.time:less(15.01)):max() > 0 }
      )
      assert.is_true(difference:max() > 0.01)
    end
    assert.is_true(af.recipe("elman"):hears_future())
  end)
end)
