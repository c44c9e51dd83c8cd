--- Inter-rater reliability: intraclass correlations (ICC; Shrout & Fleiss 1979), split-half
--- reliability, and the noise ceiling that they imply. Each function returns a list by target.
local AnnotationMatrix = require("affetto.datasets.annotation_matrix")
local array = require("affetto.data.array")
local arrays = require("affetto.datasets.arrays")
local config = require("affetto.config")
local core = require("affetto.core")
local list = require("affetto.util.list")
local random = require("affetto.util.random")

local agreement = {}

local NAN = 0 / 0
local SPLIT_COUNT = 100
--- The upper tail of a two-sided 95% confidence interval.
local TAIL_PROBABILITY = 0.025
local MAX_LOG_F, LOG_F_TOLERANCE = 30, 1e-11
--- By target type, the fraction of units that every rater must have rated for a two-way analysis.
--- Raters' slider logs start and stop at slightly different times.
local MIN_COMPLETE_FRACTION = { static = 1, categorical = 1, time_varying = 0.9 }

--- A two-way analysis of variance of n units by k raters.
---@class affetto.TwoWayAnova
---@field n number
---@field k number
---@field unit_mean_square number
---@field rater_mean_square number
---@field residual_mean_square number

--- One target's statistics over raters, for each unit that has a rating.
---@class affetto.UnitStatistics
---@field counts affetto.Array
---@field means affetto.Array
---@field sums_of_squares affetto.Array about the means
---@field anova affetto.TwoWayAnova? if the design is fully crossed: the same named raters rated all units

--- By target, the number of named raters who rated it; 0 if any rater is anonymous.
---@param annotations affetto.AnnotationMatrix
---@param unit_counts affetto.Array units x targets
---@return affetto.Array
local function count_raters(annotations, unit_counts)
  local values, rater_count = annotations.values, #annotations.rater_ids
  for _, id in ipairs(annotations.rater_ids) do
    if math.type(id) then
      return array.zeros(values:cols())
    end
  end
  if unit_counts:sum() == #values * values:cols() then -- No value is missing.
    local _, response_counts = core.sort_by_code(annotations.response_raters, rater_count)
    return array.zeros(values:cols()) + array(response_counts):greater(0):sum()
  end
  return core
    .compute_group_statistics(annotations:get_row_raters(), rater_count, values)
    :greater(0)
    :sum(1)
end

--- Each rater's mean over the complete units: raters x targets.
---@param annotations affetto.AnnotationMatrix
---@param is_complete affetto.Array units x targets, 1 if all the raters rated it
---@return affetto.Array
local function compute_rater_means(annotations, is_complete)
  local values = annotations.values
  if is_complete:min() == 0 then
    local is_kept = is_complete:take(annotations.row_units)
    values = arrays.apply_mask(values:flatten(), is_kept:flatten()):reshape(values:shape())
  end
  local _, means =
    core.compute_group_statistics(annotations:get_row_raters(), #annotations.rater_ids, values)
  return means
end

---@param statistics affetto.UnitStatistics
---@param rater_means affetto.Array
---@param k number the number of raters
---@return affetto.TwoWayAnova
local function compute_two_way_anova(statistics, rater_means, k)
  local complete_units = statistics.counts:greater(k - 1):find()
  local n = #complete_units
  local unit_means = statistics.means:take(complete_units)
  local rater_squares = ((rater_means - unit_means:mean()) ^ 2):nanmean() * n * k
  local within_squares = statistics.sums_of_squares:take(complete_units):sum()
  return {
    n = n,
    k = k,
    unit_mean_square = unit_means:std() ^ 2 * n * k / (n - 1),
    rater_mean_square = rater_squares / (k - 1),
    residual_mean_square = math.max(0, within_squares - rater_squares) / ((n - 1) * (k - 1)),
  }
end

---@param annotations affetto.AnnotationMatrix
---@return affetto.UnitStatistics[]
local function compute_unit_statistics(annotations)
  local values = annotations.values
  local counts, means, sums_of_squares =
    core.compute_group_statistics(annotations.row_units, annotations.unit_count, values)
  local rater_counts = count_raters(annotations, counts)
  local is_complete = counts:greater(rater_counts - 1)
  local complete_counts, rater_means = is_complete:sum(1), nil
  local min_fraction = MIN_COMPLETE_FRACTION[annotations.target_type.name]
  return list.map(list.range(values:cols()), function(index)
    local unit_counts, k = counts:column(index), rater_counts[index]
    local rated_units = unit_counts:find()
    local statistics = {
      counts = unit_counts:take(rated_units),
      means = means:column(index):take(rated_units),
      sums_of_squares = sums_of_squares:column(index):take(rated_units),
    }
    if k > 1 and complete_counts[index] >= math.max(2, min_fraction * #rated_units) then
      rater_means = rater_means or compute_rater_means(annotations, is_complete)
      statistics.anova = compute_two_way_anova(statistics, rater_means:column(index), k)
    end
    return statistics
  end)
end

--- The F distribution's critical value at TAIL_PROBABILITY. The root is bracketed on log F, and found
--- by regula falsi with the Illinois modification.
---@param df1 number the numerator's degrees of freedom
---@param df2 number the denominator's
---@return number
local function find_critical_f(df1, df2)
  if not (df1 > 0 and df2 > 0) then
    return NAN
  end
  local function compute_excess(log_f)
    return core.compute_f_tail(math.exp(log_f), df1, df2) - TAIL_PROBABILITY
  end
  local low, high = -MAX_LOG_F, MAX_LOG_F
  -- Bisection, until the bracket is under the standard deviation of log F.
  while high - low > math.min(1, math.sqrt(2 / df1 + 2 / df2)) + LOG_F_TOLERANCE do
    local middle = (low + high) / 2
    if compute_excess(middle) > 0 then
      low = middle
    else
      high = middle
    end
  end
  local retained, latest = low, high
  local retained_excess, latest_excess = compute_excess(low), compute_excess(high)
  while retained_excess * latest_excess < 0 and math.abs(latest - retained) > LOG_F_TOLERANCE do
    local log_f = latest - latest_excess * (latest - retained) / (latest_excess - retained_excess)
    local excess = compute_excess(log_f)
    if excess * latest_excess < 0 then
      retained, retained_excess = latest, latest_excess
    else
      retained_excess = retained_excess / 2
    end
    latest, latest_excess = log_f, excess
  end
  return math.exp(latest)
end

--- An intraclass correlation. Each estimate is {value, low, high}, with its 95% confidence interval.
---@class affetto.Icc
---@field form integer 1: one-way; 2: two-way, absolute agreement; 3: two-way, consistency
---@field k number raters per unit
---@field single number[] the reliability of one rater
---@field mean number[] the reliability of the mean of k raters

---@param form integer
---@param k number
---@param single number[]
---@return affetto.Icc
local function make_icc(form, k, single)
  local mean = list.map(single, function(r)
    return k * r / (1 + (k - 1) * r) -- The Spearman-Brown formula.
  end)
  return { form = form, k = k, single = single, mean = mean }
end

--- Forms 1 and 3 are the same function of an F ratio.
---@param form integer
---@param k number
---@param f number
---@param df1 number
---@param df2 number
---@return affetto.Icc
local function convert_f_to_icc(form, k, f, df1, df2)
  local ratios = { f, f / find_critical_f(df1, df2), f * find_critical_f(df2, df1) }
  local single = list.map(ratios, function(ratio)
    return 1 - k / (ratio + k - 1)
  end)
  return make_icc(form, k, single)
end

--- ICC(2) and ICC(3), in Shrout and Fleiss's notation: the between-targets (here, units), judges and
--- error mean squares are BMS, JMS and EMS.
---@param anova affetto.TwoWayAnova
---@return affetto.Icc[]
local function compute_two_way_iccs(anova)
  local n, k = anova.n, anova.k
  local bms, jms, ems = anova.unit_mean_square, anova.rater_mean_square, anova.residual_mean_square
  local r = (bms - ems) / (bms + (k - 1) * ems + k * (jms - ems) / n)
  -- Satterthwaite's approximation of the degrees of freedom.
  local rater_term = k * r * jms
  local error_term = (n * (1 + (k - 1) * r) - k * r) * ems
  local df = (k - 1)
    * (n - 1)
    * (rater_term + error_term) ^ 2
    / ((n - 1) * rater_term ^ 2 + error_term ^ 2)
  local lower_f, upper_f = find_critical_f(n - 1, df), find_critical_f(df, n - 1)
  local noise = k * jms + (k * n - k - n) * ems
  return {
    make_icc(2, k, {
      r,
      n * (bms - lower_f * ems) / (lower_f * noise + n * bms),
      n * (upper_f * bms - ems) / (noise + n * upper_f * bms),
    }),
    convert_f_to_icc(3, k, bms / ems, n - 1, (n - 1) * (k - 1)),
  }
end

--- ICC(1). The design may be unbalanced, and k is then the effective number of raters per unit.
---@param statistics affetto.UnitStatistics
---@return affetto.Icc[]
local function compute_one_way_iccs(statistics)
  local counts, means = statistics.counts, statistics.means
  local n, total = #counts, counts:sum()
  if n < 2 or total == n then
    return {}
  end
  local between_mean_square = counts:dot((means - counts:dot(means) / total) ^ 2) / (n - 1)
  local within_mean_square = statistics.sums_of_squares:sum() / (total - n)
  local k = (total - counts:dot(counts) / total) / (n - 1)
  return { convert_f_to_icc(1, k, between_mean_square / within_mean_square, n - 1, total - n) }
end

--- The ICC forms that the design allows: two-way if it is fully crossed, and otherwise one-way.
--- None if no unit has two raters.
---@param annotations affetto.AnnotationMatrix
---@return affetto.Icc[][]
function agreement.compute_iccs(annotations)
  return list.map(compute_unit_statistics(annotations), function(statistics)
    if statistics.anova then
      return compute_two_way_iccs(statistics.anova)
    end
    return compute_one_way_iccs(statistics)
  end)
end

--- The mean Pearson r between the means of random halves of the raters, with the Spearman-Brown
--- correction. NaN with too few raters. In each split, a rater has one random key for all tracks.
---@param annotations affetto.AnnotationMatrix
---@return number[]
function agreement.compute_split_half_reliability(annotations)
  local rater_seeds = array(list.map(annotations.rater_ids, function(id)
    if math.type(id) then
      return (config.seed << 32 | id) % (1 << 52)
    end
    return random.derive_seed(config.seed, "halves", id)
  end))
  local response_seeds = rater_seeds:take(annotations.response_raters)
  local _, response_lengths = core.sort_by_code(annotations.row_responses, #response_seeds)
  local correlations =
    core.compute_split_half(annotations.values, annotations.row_units, response_seeds, {
      splits = SPLIT_COUNT,
      units = annotations.unit_count,
      annotations = response_lengths,
      tracks = annotations.track_lengths,
    })
  local r = correlations:nanmean(1)
  return (2 * r / (1 + r)):totable()
end

--- The square root of the reliability of the raters' means. In a fully crossed design a rater's
--- constant bias shifts all means equally, so it does not count as noise.
---@param annotations affetto.AnnotationMatrix
---@return number[]
local function compute_ceilings(annotations)
  return list.map(compute_unit_statistics(annotations), function(statistics)
    local counts, means = statistics.counts, statistics.means
    local noise_fraction = NAN
    if statistics.anova then
      noise_fraction = statistics.anova.residual_mean_square / statistics.anova.unit_mean_square
    elseif #counts > 0 and counts:greater(1):mean() >= 0.5 then
      local sampling_variance = (statistics.sums_of_squares / (counts * (counts - 1))):nanmean()
      noise_fraction = sampling_variance / (means:std() ^ 2 * #means / (#means - 1))
    end
    if noise_fraction ~= noise_fraction then
      return NAN
    end
    return math.sqrt(math.max(0, 1 - noise_fraction))
  end)
end

---@param dataset affetto.Dataset
---@param track_indices integer[]
---@return number[] means over tracks
local function compute_within_track_ceilings(dataset, track_indices)
  local by_track = list.map(track_indices, function(track_index)
    if dataset.tracks[track_index].listeners < 2 then
      return array.zeros(#dataset.ratings) + NAN
    end
    return compute_ceilings(AnnotationMatrix.new(dataset, { track_index }):centre_responses())
  end)
  return array(by_track):nanmean(1):totable()
end

--- The noise ceilings of some tracks. Published sampling variances take precedence over the
--- annotations if at least half of the tracks have one.
---@param dataset affetto.Dataset
---@param track_indices integer[]
---@param annotations affetto.AnnotationMatrix? of those tracks, if the caller has built it
---@return number[] pooled, number[]? within_track only for time-varying targets
function agreement.compute_dataset_ceilings(dataset, track_indices, annotations)
  local pooled = compute_ceilings(annotations or AnnotationMatrix.new(dataset, track_indices))
  local values, track_count = dataset.values:take(track_indices), #track_indices
  local variances = ((values - values:nanmean(1)) ^ 2):nanmean(1)
    * (track_count / (track_count - 1))
  for index, target in ipairs(dataset.ratings) do
    local sampling_variances = array(list.map(track_indices, function(track_index)
      return dataset.tracks[track_index].noise[target.name] or NAN
    end))
    if sampling_variances:isnan():mean() <= 0.5 then
      pooled[index] = math.sqrt(math.max(0, 1 - sampling_variances:nanmean() / variances[index]))
    end
  end
  if dataset.target_type.is_time_varying then
    return pooled, compute_within_track_ceilings(dataset, track_indices)
  end
  return pooled
end

return agreement
