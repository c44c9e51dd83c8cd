--- Finds the column that identifies the raters by its structure.
local KeySample = require("affetto.datasets.csv.key_sample")
local KeyState = require("affetto.datasets.csv.key_state")
local column_names = require("affetto.datasets.column_names")
local factor_tests = require("affetto.datasets.csv.factor_tests")
local key_dimension = require("affetto.datasets.csv.key_dimension")
local list = require("affetto.util.list")

local key_rater = {}

local intersect = KeySample.intersect

--- A column with more levels is taken for raters rather than targets.
local MAX_AMBIGUOUS_LEVELS = 12
--- Raters rate at least this many tracks, on average.
local MIN_RECURRENCE = 1.5

--- Whether a factor identifies the rows of the groups, alone or with a second factor that is crossed with it.
---@param state affetto.KeyState
---@param groups affetto.Partition
---@param factor affetto.Factor
---@param factors affetto.Factor[]
---@return boolean
local function completes_key(state, groups, factor, factors)
  local split_groups = intersect(groups, factor)
  if state:identifies_rows(split_groups) then
    return true
  elseif factor.is_numeric and not factor_tests.is_identifier(factor) then
    return false
  end
  for _, other in ipairs(factors) do
    local may_be_key = other ~= factor
      and not (other.is_numeric and list.contains(state.value_columns, other.column))
    if
      may_be_key
      and KeyState.is_crossed(split_groups, other)
      and state:identifies_rows(intersect(split_groups, other))
    then
      return true
    end
  end
  return false
end

--- The factors that could complete the key as its raters, the likeliest first.
---@param state affetto.KeyState
---@param groups affetto.Partition without time
---@return affetto.Factor[]
local function list_rater_candidates(state, groups)
  local factors = state:list_splitting_factors(groups)
  local candidates = list.filter(factors, function(factor)
    local has_id = factor_tests.is_identifier(factor)
    if
      not has_id and (factor_tests.is_repetition(factor) or column_names.is_metadata(factor.header))
    then
      return false
    elseif factor.is_numeric and state.sample:has_step_between_tracks(factor.column, 1) then
      return false
    elseif state.layout.time_column then
      return factor_tests.separates_series(state, groups, factor)
    end
    local recurs = intersect(state.sample.tracks, factor).count >= MIN_RECURRENCE * factor.count
    local is_label = has_id
      or not factor.is_numeric
      or (groups.count > 2 and KeyState.is_crossed(groups, factor))
    return recurs and is_label and completes_key(state, groups, factor, factors)
  end)
  table.sort(candidates, function(a, b)
    if factor_tests.is_identifier(a) ~= factor_tests.is_identifier(b) then
      return factor_tests.is_identifier(a)
    elseif a.count ~= b.count then
      return a.count > b.count
    end
    return a.column < b.column
  end)
  return candidates
end

--- Assigns the rater column if there is one. Raises if it may have another role.
---@param state affetto.KeyState
function key_rater.infer(state)
  local groups = state:get_groups("time")
  local candidates = list_rater_candidates(state, groups)
  local factor = candidates[1]
  if not factor then
    return
  end
  local choices = { state:format_option("rater", factor.column) .. " if it identifies the raters" }
  local rater_groups = intersect(groups, factor)
  for _, other_factor in ipairs(candidates) do
    -- An alternative divides each track's rows in the same way, but matches them differently across tracks.
    local is_alternative = factor_tests.is_identifier(other_factor)
        == factor_tests.is_identifier(factor)
      and intersect(rater_groups, other_factor).count == rater_groups.count
      and intersect(factor, other_factor).count > factor.count
    if is_alternative then
      table.insert(choices, state:format_option("rater", other_factor.column))
    end
  end
  if not factor_tests.is_identifier(factor) then
    local may_name_targets = factor.count <= MAX_AMBIGUOUS_LEVELS
      and key_dimension.find_value_column(state, factor)
    if may_name_targets and state:is_open("dimension") then
      table.insert(choices, key_dimension.format_dimension_choice(state, factor))
    end
    local may_be_time = factor.is_numeric
      and not state.sample:has_step_between_tracks(factor.column, 0)
    if may_be_time and state:is_open("time") then
      table.insert(
        choices,
        state:format_option("time", factor.column) .. " --timeline if it is the time"
      )
    end
  end
  if #choices > 1 then
    state:refuse(factor, choices)
  end
  local evidence = state.layout.time_column and "each of its values has its own time series"
    or "it distinguishes a track's rows, and its values recur across tracks"
  state:assign("rater", factor, evidence)
end

return key_rater
