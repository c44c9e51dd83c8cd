--- Classification on synthetic data: calibrated classifiers, their metrics, and raters' agreement.
local af = require("affetto")
local class_agreement = require("affetto.datasets.class_agreement")
local fixtures = require("bench.fixtures")
local list = require("affetto.util.list")
local lower_bounds = require("bench.lower_bounds")
local softmax = require("affetto.stats.softmax")

local CLASS_COUNT, RATER_COUNT, VOTED_TRACK_COUNT = 4, 50, 200

---@param indices affetto.Array
---@return string[]
local function format_labels(indices)
  return list.map(indices:totable(), function(index)
    return ("%d"):format(index)
  end)
end

--- Fits and calibrates a learner, and predicts a tenth as many new tracks. The summary is the log loss.
---@param learner string
---@return bench.Job
local function make_classifier_job(learner)
  return {
    name = learner .. "_classifier",
    prepare = function(inputs)
      local labels, test_labels = format_labels(inputs.labels), format_labels(inputs.test_labels)
      return function()
        local predicted = af.learn[learner]():fit(inputs.tracks, labels):apply(inputs.test_tracks)
        return function()
          return af.score_classes(predicted, test_labels, { resamples = 0 }).mean.log_loss
        end
      end
    end,
  }
end

local svc_job = make_classifier_job("svc")
function svc_job.time_lower_bound(inputs)
  return lower_bounds.time_libsvm("fit_svc", svc_job.prepare(inputs))
end

local suite = { jobs = { svc_job, make_classifier_job("gp") } }

table.insert(suite.jobs, {
  name = "class_scores_with_intervals",
  prepare = function(inputs)
    local labels = format_labels(inputs.labels)
    return function()
      return af.score_classes(inputs.probabilities, labels).mean.macro_f1_high
    end
  end,
})

table.insert(suite.jobs, {
  name = "alpha_with_intervals",
  prepare = function(inputs)
    local dataset = af.dataset(inputs.table, { classes = "emotion" })
    return function()
      return assert(class_agreement.compute(dataset)).overall.alpha
    end
  end,
})

--- A table of votes for short synthetic clips, each rater's for every clip.
---@param rater_count integer
---@return string path
local function write_votes(rater_count)
  local rows, preferences = {}, fixtures.draw_normal(VOTED_TRACK_COUNT, CLASS_COUNT, 5)
  local paths = list.map(list.range(VOTED_TRACK_COUNT), function(track)
    local path = fixtures.get_path(("vote-%d.wav"):format(track))
    af.audio.write(path, fixtures.draw_normal(40000, 1, track):flatten() / 10, { rate = 8000 })
    return path
  end)
  for rater = 1, rater_count do
    local noise = fixtures.draw_normal(VOTED_TRACK_COUNT, CLASS_COUNT, 100 + rater)
    for track, class in ipairs(format_labels((preferences + noise):argmax(2))) do
      table.insert(rows, { paths[track], "r" .. rater, "c" .. class })
    end
  end
  return fixtures.write_table("votes.csv", { "file", "rater", "emotion" }, rows)
end

---@param size integer
---@return table
function suite.make_inputs(size)
  local track_count = 440 * size
  local factors = fixtures.draw_normal(track_count, 12, 1)
  local tracks = factors:dot(fixtures.draw_normal(12, 200, 2))
    + fixtures.draw_normal(track_count, 200, 3) * 3
  local logits = factors:slice(nil, { 1, CLASS_COUNT }) * 2
  local labels = (logits + fixtures.draw_normal(track_count, CLASS_COUNT, 4)):argmax(2)
  local train_rows, test_rows = { 1, 400 * size }, { 400 * size + 1, -1 }
  return {
    label = ("%d tracks; %d votes"):format(400 * size, VOTED_TRACK_COUNT * RATER_COUNT * size),
    tracks = tracks:slice(train_rows),
    labels = labels:slice(train_rows),
    probabilities = softmax.compute(logits:slice(train_rows)),
    test_tracks = tracks:slice(test_rows),
    test_labels = labels:slice(test_rows),
    table = write_votes(RATER_COUNT * size),
  }
end

return suite
