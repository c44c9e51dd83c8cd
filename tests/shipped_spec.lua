local af = require("affetto")
local files = require("affetto.io.files")
local lfs = require("lfs")
local list = require("affetto.util.list")
local serialisation = require("affetto.model.serialisation")
local support = require("support")
local synthetic = require("synthetic")

local SAMPLE_RATE = 44100

local function predict_values(path)
  return af.shipped():rate_files({ path })[1].values
end

local function assert_stable_prediction(samples)
  local function write_copy(name, changed, rate)
    return support.write_audio(name, changed, { rate = rate or SAMPLE_RATE })
  end
  local clean = write_copy("clean.wav", samples)
  local expected = predict_values(clean)
  for _, path in ipairs({
    write_copy("quiet.wav", samples * 10 ^ (-18 / 20)),
    write_copy("low.wav", af.audio.read(clean, { rate = 16000 }), 16000),
    write_copy("high.flac", af.audio.read(clean, { rate = 48000 }), 48000),
    write_copy("coded.mp3", samples),
    write_copy(
      "padded.wav",
      af.array.concat({ af.array.zeros(150001), samples, af.array.zeros(5 * SAMPLE_RATE) })
    ),
  }) do
    support.assert_close(expected, predict_values(path), 0.04)
  end
end

--- The fraction of the arousal difference between two clips that is reached within 10 s of a splice.
local function compute_step_response(first, second)
  local model = af.shipped({ timeline = true })
  local function predict_arousal(samples)
    return model:predict(support.write_audio("a.wav", samples, { rate = SAMPLE_RATE })).arousal
  end
  local spliced = predict_arousal(af.array.concat({ first, second }))
  local splice_frame = 2 * #first // SAMPLE_RATE
  local difference = predict_arousal(second):mean() - predict_arousal(first):mean()
  return (spliced[splice_frame + 20] - spliced[splice_frame - 2]) / difference
end

describe("the shipped models", function()
  it("take under 20 MB", function()
    local sizes = list.map({ "affect", "experts", "live", "timeline" }, function(name)
      return lfs.attributes(serialisation.get_pretrained_path(name), "size")
    end)
    assert.is_true(af.array(sizes):sum() < 2e7)
  end)

  it("give every corpus's experts as features of new music", function()
    local paths = { support.get_track(1), support.get_track(2) }
    local recipe = af.recipe({
      af.features.descriptors({ level = false }),
      af.learn.transfer({ model = "experts" }),
    })
    local features = recipe:fit(paths):apply(paths)
    assert.same({ 24, 0 }, { features:cols(), features:isnan():max() })
  end)

  it("weight the group ripples four times as much as timbre", function()
    local process = af.shipped():state("gp")
    local index = list.invert(list.pluck(process.embedding.feature_groups, "name"))
    local weights = process.kernels[1].group_weights
    support.assert_close(4, weights[index.ripples] / weights[index.timbre], 1e-6)
  end)

  it("are the default of predict, and name their scales", function()
    local outcome =
      support.run_affetto({ "predict", support.get_track(1), "--format=csv", "--explain" })
    assert.same({ 0, "" }, { outcome.status, outcome.stderr })
    local header, cells = table.unpack(support.parse_csv(outcome.stdout))
    assert.same({ "file", "arousal", "valence", "amazement" }, { table.unpack(header, 1, 4) })
    local column_index = list.invert(header)
    for _, name in ipairs({ table.unpack(header, 2, 12) }) do
      local low, value, high =
        cells[column_index[name .. "_low"]],
        cells[column_index[name]],
        cells[column_index[name .. "_high"]]
      assert.is_true(
        -1 <= tonumber(low)
          and tonumber(low) <= tonumber(value)
          and tonumber(value) < tonumber(high)
      )
    end
    assert.matches("^%a+ed by %a+", cells[column_index.arousal_why])
    assert.matches(
      "valence: perceived, scale %-1 to 1; amazement.*: felt, scale 0 to 1",
      cells[column_index.scales]
    )
    assert.matches(
      "^file,time,arousal,valence",
      support.run_affetto({ "predict", support.get_track(1), "--format=csv", "--timeline" }).stdout
    )
  end)

  it("flag noise and test tones as out of distribution", function()
    for _, samples in ipairs({
      support.make_normal(10 * SAMPLE_RATE, nil, 1) * 0.1,
      support.make_sine(440, 10, SAMPLE_RATE),
    }) do
      assert.is_true(af.shipped():predict(support.write_audio("odd.wav", samples)).unusual)
    end
  end)

  it("track a change of mood in a synthetic piece", function()
    local calm, agitated =
      synthetic.make_calm_piece(25, SAMPLE_RATE), synthetic.make_agitated_piece(25, SAMPLE_RATE)
    assert.is_true(
      compute_step_response(calm, agitated) > 0.5 and compute_step_response(agitated, calm) > 0.5
    )
  end)

  local directory = support.find_external_data("emotify/emotifymusic")
  if not directory then
    pending("on real music (needs AFFETTO_DATA)")
    return
  end
  local paths = af.audio.find({ directory })

  it("are stable when real music is quieter, resampled, re-encoded or padded #slow", function()
    for index = 1, #paths, 7 do
      assert_stable_prediction(af.audio.read(paths[index], { rate = SAMPLE_RATE }) * 0.8)
    end
  end)

  it("track a splice of calm and agitated real music, in either order #slow", function()
    local predictions = af.shipped():predict(paths)
    assert.is_true(#list.filter(list.pluck(predictions, "unusual"), function(flag)
      return flag
    end) <= 1)
    local arousal = af.array(list.pluck(predictions, "arousal"))
    local calm =
      af.audio.read(paths[arousal:argmin()], { rate = SAMPLE_RATE }):slice({ 1, 25 * SAMPLE_RATE })
    local agitated =
      af.audio.read(paths[arousal:argmax()], { rate = SAMPLE_RATE }):slice({ 1, 25 * SAMPLE_RATE })
    assert.is_true(
      compute_step_response(calm, agitated) > 0.6 and compute_step_response(agitated, calm) > 0.6
    )
  end)

  it("are never used for transfer to, or tested on, their training music #slow", function()
    local copies = list.map({ 1, 8, 15 }, function(index)
      return support.write_audio(
        "copy.ogg",
        af.audio.read(paths[index], { rate = SAMPLE_RATE }) / 2
      )
    end)
    local transfer_recipe = af.recipe({
      af.features.descriptors({ level = false }),
      af.learn.transfer({ model = "gems" }),
    })
    assert.is_nil(transfer_recipe:fit(copies):state().source)
    local transferred = transfer_recipe
      :fit({ support.get_track(1), support.get_track(2) })
      :apply({ support.get_track(3), copies[1] })
    support.assert_close({ 0, 1 }, transferred:isnan():mean(2), 0)

    -- Of the 24 experts, Emotify's nine are omitted, and the others still predict its tracks.
    local experts_recipe = af.recipe({
      af.features.descriptors({ level = false }),
      af.learn.transfer({ model = "experts" }),
    })
    local model_path = support.make_directory() .. "/experts.model"
    experts_recipe:fit(copies):save(model_path)
    local expert_features = af.load(model_path):apply(copies)
    assert.same({ 15, 0 }, { expert_features:cols(), expert_features:isnan():max() })

    local table_path = support.write_file(
      files.join_path(support.make_directory(), "r.csv"),
      ("file,power\n%s,0.1\n%s,0.5\n%s,0.3\n"):format(table.unpack(copies))
    )
    support.assert_raises(function()
      af.evaluate(af.shipped(), table_path)
    end, "was trained on this music")
  end)
end)
