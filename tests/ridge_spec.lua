-- Ridge regression, and the recipe linear.
local af = require("affetto")
local list = require("affetto.util.list")
local support = require("support")

--- Predicts `queries` by least squares on the standardised features, augmented with the penalty.
local function predict_reference(features, targets, penalty, queries)
  local mean, scale, width = features:mean(1), features:std(1), features:cols()
  local prior = af.array.zeros(width, width)
  for index = 1, width do
    prior[index][index] = math.sqrt(penalty)
  end
  local weights = af.array.stack({ (features - mean) / scale, prior }):lstsq(
    af.array.stack({ targets - targets:mean(1), af.array.zeros(width, targets:cols()) })
  )
  return ((queries - mean) / scale):dot(weights) + targets:mean(1)
end

local function make_data(track_count, feature_count)
  local features = support.make_normal(track_count, feature_count, 1):copy("float64") * 3 + 1
  local targets = support.make_normal(track_count, 2, 2):copy("float64")
  return features, targets + features:take(nil, { 1 }) * af.array({ { 1, 0 } })
end

describe("af.learn.ridge", function()
  it("predicts the same from a matrix of several batches as from a list of vectors", function()
    local features, targets = make_data(1100, 3)
    local vectors = list.take(features, list.range(#features))
    local expected = af.learn.ridge():fit(vectors, targets):apply(vectors)
    support.assert_close(expected, af.learn.ridge():fit(features, targets):apply(features), 1e-12)
  end)

  it("solves the penalised normal equations, with few or many features", function()
    for _, case in ipairs({ { 40, 5, 0 }, { 40, 5, 7 }, { 12, 30, 2 } }) do
      local features, targets = make_data(case[1], case[2])
      local queries = support.make_normal(4, case[2], 3):copy("float64")
      local predicted = af.learn.ridge({ penalty = case[3] }):fit(features, targets):apply(queries)
      support.assert_close(predict_reference(features, targets, case[3], queries), predicted, 1e-6)
    end
  end)

  it("shrinks a target of noise more than a predictable one", function()
    local penalties = af.learn.ridge():fit(make_data(80, 10)):state("ridge").penalties
    assert.is_true(penalties[2] > 100 * penalties[1])
  end)

  it("accepts constant, duplicate and missing features, and missing targets", function()
    local features, targets = make_data(60, 3)
    local padded = af.array.concat({ features, features:take(nil, { 1 }), af.array.ones(60, 1) })
    padded[1][2], targets[2][1] = 0 / 0, 0 / 0
    local predicted = af.learn.ridge({ penalty = 0 }):fit(padded, targets):apply(padded)
    assert.equal(0, predicted:isnan():sum())
    assert.is_true(af.score(predicted, targets).ratings.rating_1.r > 0.9)
  end)
end)

describe("the recipe linear", function()
  it("learns from audio, and predicts the same after it is saved", function()
    local dataset = af.dataset(support.get_corpus())
    assert.is_true(af.evaluate("linear", dataset, { folds = 4 }).scores.ratings.arousal.r > 0.7)
    local model, path = af.train("linear", dataset), support.make_directory() .. "/linear.model"
    model:save(path)
    local track = support.get_track(1)
    assert.same(model:predict(track).values, af.load(path):predict(track).values)
  end)

  it("classifies from the user's features", function()
    local features = make_data(60, 2)
    local lines = list.map(features:totable(), function(row, index)
      return ("%d,%g,%g,%s"):format(index, row[1], row[2], row[1] > 1 and "glad" or "sad")
    end)
    local path = support.write_file("classes.csv", "id,a,b,mood\n" .. table.concat(lines, "\n"))
    local dataset = af.dataset(path, { features = { "a", "b" }, classes = "mood" })
    assert.is_true(af.evaluate("linear", dataset, { folds = 3 }).scores.mean.macro_f1 > 0.85)
  end)
end)
