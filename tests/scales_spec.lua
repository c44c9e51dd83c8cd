local af = require("affetto")
local files = require("affetto.io.files")
local json = require("affetto.io.json")
local list = require("affetto.util.list")
local scale_mismatch = require("affetto.targets.scale_mismatch")
local support = require("support")
local target_specs = require("affetto.targets.specs")

local assert_close, assert_raises = support.assert_close, support.assert_raises

--- Eight tracks from `first_track`, with arousal spread evenly from `min` to `max`.
local function write_table(first_track, min, max)
  local lines = { "file,arousal" }
  for index = 0, 7 do
    local value = min + (max - min) * (index * 3 % 8) / 7
    lines[#lines + 1] = ("%s,%g"):format(support.get_track(first_track + index), value)
  end
  return support.write_file("ratings.csv", table.concat(lines, "\n"))
end

--- Four clips in the layout of 1000 Songs, with published standard deviations.
local function write_published_corpus()
  local directory = support.make_directory()
  files.make_directory(directory .. "/annotations")
  files.make_directory(directory .. "/clips_45seconds")
  local rows = { "song_id,mean_arousal,std_arousal,mean_valence,std_valence" }
  local catalogue = { "song_id,artist,genre" }
  for id = 1, 4 do
    support.write_audio(
      ("%s/clips_45seconds/%d.mp3"):format(directory, id),
      support.make_melody(900 + id),
      { rate = 22050 }
    )
    rows[id + 1], catalogue[id + 1] =
      ("%d,%d,2,5,2"):format(id, 2 * id), ("%d,a%d,pop"):format(id, id)
  end
  support.write_file(directory .. "/annotations/static_annotations.csv", table.concat(rows, "\n"))
  support.write_file(directory .. "/annotations/songs_info.csv", table.concat(catalogue, "\n"))
  return directory
end

describe("on_scales", function()
  local BIPOLAR = { target_specs.new("arousal", { min = -1, max = 1 }) }
  local path, original, converted
  setup(function()
    local lines = { "file,rater,musician,arousal" }
    for rater = 1, 4 do
      for track = 1, 6 do
        local musician = rater <= 2 and "yes" or "no"
        lines[#lines + 1] = ("%s,p%d,%s,%d"):format(
          support.get_track(track),
          rater,
          musician,
          track + rater % 3
        )
      end
    end
    path = support.write_file("raters.csv", table.concat(lines, "\n"))
    original = af.dataset(path, { declare = { ["*"] = { min = 1, max = 9 } } })
    converted = original:on_scales({ 1 }, BIPOLAR)
  end)

  it("converts what where, tidy and compare_listeners read", function()
    local expected = { -0.625, -0.375, -0.125, 0.125, 0.375, 0.625 }
    assert_close(expected, converted:where("musician=yes").values:column(1), 1e-9)
    assert_close({ 0.25, 1 / 3, 0.5 }, converted:where("arousal>0").values:column(1), 1e-6)
    local first_row = converted:tidy().rows[1]
    assert.equal(-0.75, first_row[#first_row])
    assert_close({ 0, -0.25 }, list.pluck(converted:compare_listeners("musician").rows, 4), 1e-9)
    assert.equal(2.5, original:where("musician=yes").values[1][1])
  end)

  it("keeps the ceiling that published variances give", function()
    local corpus = af.dataset(write_published_corpus())
    assert_close(math.sqrt(1 - 0.4 / (20 / 3)), corpus:on_scales({ 1 }, BIPOLAR):ceiling()[1], 1e-6)
  end)

  it("refuses to convert from an undeclared scale", function()
    assert_raises(function()
      af.dataset(path):on_scales({ 1 }, BIPOLAR)
    end, "'arousal', whose scale is not declared")
  end)
end)

describe("scale mismatch detection", function()
  local function observe(min, max, scale)
    return { rating = scale or {}, range = { min = min, max = max }, mean = (min + max) / 2 }
  end
  local function declare(min, max)
    return { rating = { min = min, max = max }, mean = (min + max) / 2 }
  end
  local function declare_mean(mean)
    return { rating = {}, mean = mean }
  end

  it("finds different scales in either direction", function()
    for index, pair in ipairs({
      { declare(-1, 1), observe(1, 9) },
      { declare(1, 9), observe(-0.8, 0.7) },
      { declare(1, 9), observe(0.1, 1) },
      { declare(0, 100), observe(0.1, 0.9) },
      { declare(0, 100), observe(1, 9) },
      { declare(0, 1), observe(-0.7, 0.8) },
      { declare(1, 5), observe(1, 9) },
      { observe(0.1, 0.9), observe(2, 4) },
      { observe(2, 8), observe(10, 90) },
      { observe(-3, 3), observe(2, 8) },
      { declare_mean(5), observe(-1, 1) },
      { declare_mean(0.1), observe(1, 9) },
      { declare_mean(5), observe(3, 97) },
      { declare_mean(50), observe(1, 9) },
    }) do
      assert.is_true(scale_mismatch.detect(pair[1], pair[2]), index)
      assert.is_true(scale_mismatch.detect(pair[2], pair[1]), index)
    end
  end)

  it("accepts samples of one scale", function()
    for index, pair in ipairs({
      { declare(1, 9), observe(7.5, 8.2) },
      { declare(-1, 1), observe(-0.1, 0.1) },
      { declare(-1, 1), observe(-1.1, 1.05) },
      { declare(1, 9), declare(-1, 1) },
      { observe(2, 4), observe(6, 9) },
      { observe(3, 7), observe(1, 9) },
      { observe(0, 15, { min = 0, max = 100 }), observe(1, 12) },
      { declare_mean(0.2), observe(-80, 90) },
      { declare_mean(3), observe(5, 9) },
    }) do
      assert.is_false(scale_mismatch.detect(pair[1], pair[2]), index)
      assert.is_false(scale_mismatch.detect(pair[2], pair[1]), index)
    end
  end)
end)

describe("evaluate on another scale", function()
  local recipe
  setup(function()
    recipe = support.write_file(
      "r.lua",
      "return { af.features.log_mel(), af.sparse.pool(), af.learn.svr() }"
    )
  end)
  local function run_evaluate(...)
    return support.run_affetto({ "evaluate", "--format=json", ... })
  end

  it("refuses the shipped model, and asks for --scale", function()
    local outcome = run_evaluate(write_table(1, 1, 9), "--model", "shipped")
    assert.equal(1, outcome.status)
    assert.matches(
      "values from 1 to 9, but the model has the scale %-1 to 1.*%-%-scale",
      outcome.stderr
    )
  end)

  it("refuses a saved model by its training range", function()
    local path = support.make_directory() .. "/m.model"
    af.train(support.make_mean_recipe(), write_table(1, 0, 1)):save(path)
    assert_raises(function()
      af.evaluate(af.load(path), write_table(9, 10, 90))
    end, "the model has values from 0 to 1", "train the model again with --scale")
  end)

  it("asks for --test-scale, and converts with it", function()
    local train, test = write_table(1, 0, 100), write_table(9, 1, 9)
    local words = { train, "--test", test, "--recipe", recipe, "--scale=0:100" }
    assert.matches("--test-scale MIN:MAX", run_evaluate(table.unpack(words)).stderr, 1, true)
    local predictions = support.make_directory() .. "/p.csv"
    list.extend(words, { "--test-scale", "arousal=1:9", "--predictions", predictions })
    assert.equal(0, run_evaluate(table.unpack(words)).status)
    local expected =
      af.evaluate(recipe, af.dataset(train, { declare = { ["*"] = { min = 0, max = 100 } } }), {
        test = af.dataset(test, { declare = { ["*"] = { min = 1, max = 9 } } }),
      }).predictions[16][1]
    assert.is_true(expected >= 1 and expected <= 9)
    assert_close(expected, tonumber(support.parse_csv(support.read_file(predictions))[9][3]), 1e-4)
    assert.matches("needs --test", run_evaluate(train, "--test-scale=1:9").stderr, 1, true)
  end)

  it("never overrides a published scale", function()
    local corpus, own = write_published_corpus(), write_table(1, 0, 100)
    assert.matches("published on the scale 1 to 9", run_evaluate(corpus, "--scale=0:100").stderr)
    for _, pair in ipairs({ { own, corpus }, { corpus, own } }) do
      local outcome = run_evaluate(pair[1], "--test", pair[2], "--scale=0:100", "--recipe", recipe)
      assert.equal("", outcome.stderr)
      assert.not_matches("not stated on both", table.concat(json.decode(outcome.stdout).notes))
    end
  end)

  it("warns of felt against perceived without declared scales", function()
    local function open_table(first_track, kind)
      return af.dataset(write_table(first_track, 1, 9), { declare = { ["*"] = { kind = kind } } })
    end
    local result = af.evaluate(
      support.make_mean_recipe(),
      open_table(1, "felt"),
      { test = open_table(9, "perceived") }
    )
    assert.matches("learned as felt, and is tested as perceived", table.concat(result.notes))
  end)
end)
