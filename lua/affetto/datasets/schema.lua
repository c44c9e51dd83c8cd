--- The detection of target columns in a user's table.
--- Numeric metadata about the row, the rater or the recording must not become a target, so a column
--- is judged by its name and by how it varies.
local array = require("affetto.data.array")
local column_names = require("affetto.datasets.column_names")
local core = require("affetto.core")
local list = require("affetto.util.list")
local song_columns = require("affetto.datasets.song_columns")

local schema = {}

local RESERVED_NAMES = list.invert({ "id", "artist", "piece", "rater", "fold", "split" })

local ROW_COUNTER_REASON = "it is a row counter"
local RATER_METADATA_REASON = "it describes the rater"
local MAX_SAMPLED_CELLS = 2000
--- The number of rows that must show a pattern before it excludes a column.
local MIN_SUPPORTING_ROWS = 6
local MIN_COUNTER_FRACTION = 0.8
local MAX_SCALE_POINTS = 11
--- No common rating scale goes beyond this, and no reaction time in milliseconds is below it.
local MAX_RATING = 100
local MIN_LATENCY_ROWS, MIN_LATENCY_SECONDS = 100, 0.1
--- From the median, the 95th percentile is this many times as far as the 5th. The ratio is 2.3 for a
--- log-normal distribution with sigma 0.5.
local MIN_LATENCY_TAIL_RATIO = 1.5
--- 2001 in Unix time.
local MIN_UNIX_TIME = 1e9
--- Only the infinity that marks a non-numeric cell exceeds this.
local MAX_NUMBER = 1e308

--- A column is numeric if at least half of its first non-missing cells look like numbers. Its other
--- cells are then reported as problems.
---@param csv affetto.CsvTable
---@param column integer
---@return "numeric"|"text"|"empty"
function schema.infer_column_type(csv, column)
  local all_values = csv:get_parsed_values()
  local sample = all_values:slice(
    { 1, math.min(#csv.cells, MAX_SAMPLED_CELLS) },
    { column, column }
  )
  local values = sample:isnan():sum() == 0 and sample:flatten() or all_values:column(column)
  local filled_rows = (1 - values:isnan()):find()
  if #filled_rows == 0 then
    return "empty"
  end
  filled_rows = filled_rows:slice({ 1, math.min(#filled_rows, MAX_SAMPLED_CELLS) })
  local unparsed_rows = filled_rows:take(values:take(filled_rows):greater(MAX_NUMBER):find())
  local codes, cells = csv.cells:encode_column(column, unparsed_rows)
  local is_text = list.map(cells, function(cell)
    return cell:find("^[-+]?[$€£]*%d[%d., ']*%%?$") and 0 or 1
  end)
  local text_count = #cells > 0 and array(is_text):take(codes):sum() or 0
  return 2 * text_count <= #filled_rows and "numeric" or "text"
end

--- Whether most rows increment the row before by 1, over a wider range than a rating scale has.
---@param csv affetto.CsvTable
---@param column integer
---@return boolean
local function is_row_counter(csv, column)
  local row_count = math.min(#csv.cells, MAX_SAMPLED_CELLS)
  local values = csv:get_parsed_values():slice({ 1, row_count }, { column, column }):flatten()
  local min_increments = MIN_COUNTER_FRACTION * (row_count - 1)
  local previous = values:slice({ 1, row_count - 1 })
  local increments = values:slice({ 2, row_count }) - previous
  local incremented = previous:take((increments - 1):abs():less(1e-9):find())
  return row_count >= MIN_SUPPORTING_ROWS
    and #incremented >= min_increments
    and incremented:max() + 1 - incremented:min() >= math.min(min_increments, MAX_SCALE_POINTS)
end

--- Whether `column` is functionally dependent on `key_column`: constant among rows with equal keys.
---@param csv affetto.CsvTable
---@param column integer
---@param key_column integer
---@param varying_column integer? if given, only rows that differ in it count as support
---@return boolean
local function is_determined_by(csv, column, key_column, varying_column)
  local cells = csv.cells
  local first_row_by_key = {}
  local support_count = 0
  for row = 1, #cells do
    local key, cell = cells:get(row, key_column), cells:get(row, column)
    local first_row = first_row_by_key[key]
    if first_row and cells:get(first_row, column) == cell then
      if
        not varying_column
        or cells:get(first_row, varying_column) ~= cells:get(row, varying_column)
      then
        support_count = support_count + 1
      end
    elseif not core.is_missing(cell) then
      if first_row then
        return false
      end
      first_row_by_key[key] = row
    end
  end
  return support_count >= MIN_SUPPORTING_ROWS
end

--- The first values of a numeric column, without its missing and invalid cells, and their rows.
---@param csv affetto.CsvTable
---@param column integer
---@return affetto.Array values, affetto.Array rows
local function sample_values(csv, column)
  local row_range = { 1, math.min(#csv.cells, MAX_SAMPLED_CELLS) }
  local values = csv:get_parsed_values():slice(row_range, { column, column }):flatten()
  local rows = values:abs():less(MAX_NUMBER):find()
  return values:take(rows), rows
end

--- Whether a column's values are small integers, as those of a Likert scale are.
---@param csv affetto.CsvTable
---@param column integer
---@return boolean
local function has_scale_points(csv, column)
  local values = sample_values(csv, column)
  return #values > 0 and values:abs():max() < MAX_SCALE_POINTS and (values % 1):max() == 0
end

--- Why a column cannot be a target; nil if it can.
---@param layout affetto.TableLayout
---@param column integer
---@return string?
local function find_exclusion_reason(layout, column)
  local csv, name = layout.csv, layout.csv.names[column]
  local column_type = schema.infer_column_type(csv, column)
  if column_type ~= "numeric" then
    return column_type
  elseif name == "" then
    return "it has no name"
  elseif layout.is_rater_metadata and layout.is_rater_metadata[column] then
    return RATER_METADATA_REASON
  elseif song_columns.get_kind(name) then
    return "its name suggests a song identifier"
  elseif layout.exclusions and layout.exclusions[name] then
    return layout.exclusions[name]
  elseif column_names.is_metadata(csv.header[column], has_scale_points(csv, column)) then
    return "its name suggests metadata"
  elseif is_row_counter(csv, column) then
    return ROW_COUNTER_REASON
  elseif
    layout.rater_column and is_determined_by(csv, column, layout.rater_column, layout.key_column)
  then
    return RATER_METADATA_REASON
  end
end

--- Why the values of a column suggest a trial counter, a clock or reaction times; nil if they do not.
--- Ratings could show these patterns too, so they count only beside a column that shows none.
---@param layout affetto.TableLayout
---@param column integer
---@return string?
local function find_timing_reason(layout, column)
  local values, rows = sample_values(layout.csv, column)
  if #values < MIN_SUPPORTING_ROWS then
    return nil
  elseif values:min() >= MIN_UNIX_TIME then
    return "its values suggest timestamps"
  elseif not layout.rater_column then
    return nil
  end
  local raters, rater_names = layout.csv.cells:encode_column(layout.rater_column, rows)
  local order, lengths = core.sort_by_code(raters, #rater_names)
  local step_count, rise_count, increment_count, first_values = 0, 0, 0, {}
  for _, series in ipairs(values:take(order):split(lengths)) do
    table.insert(first_values, series[1])
    if #series > 1 then
      local steps = series:slice({ 2, #series }) - series:slice({ 1, #series - 1 })
      step_count = step_count + #steps
      rise_count = rise_count + steps:greater(0):sum()
      increment_count = increment_count + (steps - 1):abs():less(1e-9):sum()
    end
  end
  local is_supported = step_count >= math.max(MIN_SUPPORTING_ROWS, 2 * #rater_names)
  local has_common_start = #first_values > 1 and #list.deduplicate(first_values) == 1
  if is_supported and increment_count == step_count and has_common_start then
    return "it counts each rater's trials"
  elseif is_supported and rise_count == step_count and values:max() > MAX_RATING then
    return "it only rises for each rater, as a clock does"
  elseif
    values:min() > MAX_RATING and 2 * select(2, core.encode_pairs(values, values)) > #values
  then
    return "its values suggest times in milliseconds"
  end
end

--- Whether a column's values are positive, continuous and skewed to the right, as reaction times in
--- seconds are. Slider ratings can be too, so this counts only beside columns of integers.
---@param values affetto.Array
---@return boolean
local function has_latency_distribution(values)
  if #values < MIN_LATENCY_ROWS or values:min() < MIN_LATENCY_SECONDS then
    return false
  end
  local low, median, high = values:quantile(0.05), values:quantile(0.5), values:quantile(0.95)
  local _, distinct_count = core.encode_pairs(values, values)
  return (values % 1):greater(0):mean() > 0.9
    and distinct_count > 2 * MAX_SCALE_POINTS
    and high - median > MIN_LATENCY_TAIL_RATIO * (median - low)
end

--- The only candidate that is not all integers, if it looks like individual raters' reaction times.
---@param layout affetto.TableLayout
---@param candidates integer[]
---@return integer?
local function find_latency_column(layout, candidates)
  if #candidates < 2 or not layout.rater_column or layout.time_column then
    return nil
  end
  local fractional_columns = list.filter(candidates, function(column)
    return (sample_values(layout.csv, column) % 1):sum() > 0
  end)
  local column = #fractional_columns == 1 and fractional_columns[1]
  return column and has_latency_distribution((sample_values(layout.csv, column))) and column or nil
end

--- The candidates without those that `find_reason` excludes; all of them if it excludes all.
---@param candidates integer[]
---@param reasons table<integer, string> receives the reasons
---@param find_reason fun(column: integer): string?
---@return integer[]
local function narrow_candidates(candidates, reasons, find_reason)
  if #candidates < 2 then
    return candidates
  end
  local remaining = list.filter(candidates, function(column)
    reasons[column] = find_reason(column)
    return not reasons[column]
  end)
  return #remaining > 0 and remaining or candidates
end

--- A column that was ignored as a target.
---@class affetto.PassedOver
---@field name string the normalised header, or "column N" if it has none
---@field why string the reason

--- Detects the target columns.
---@param layout affetto.TableLayout
---@param has_role table<integer, any> the set of columns that have another role
---@return string[] target_names, affetto.PassedOver[] ignored_columns, string? warning
function schema.detect_targets(layout, has_role)
  local names = layout.csv.names
  local reasons, candidates, counters = {}, {}, {}
  for column, name in ipairs(names) do
    if not has_role[column] and not RESERVED_NAMES[name] then
      reasons[column] = find_exclusion_reason(layout, column)
      if not reasons[column] then
        table.insert(candidates, column)
      elseif reasons[column] == ROW_COUNTER_REASON then
        table.insert(counters, column)
      end
    end
  end
  -- If some candidates vary within a track, those that never do are track metadata.
  local target_columns = narrow_candidates(candidates, reasons, function(column)
    if layout.is_joined and layout.is_joined[names[column]] then
      return "it comes from a joined table"
    elseif is_determined_by(layout.csv, column, layout.key_column) then
      return "it describes the track"
    end
  end)
  target_columns = narrow_candidates(target_columns, reasons, function(column)
    return find_timing_reason(layout, column)
  end)
  local latency_column = find_latency_column(layout, target_columns)
  target_columns = narrow_candidates(target_columns, reasons, function(column)
    return column == latency_column and "its values suggest times in seconds" or nil
  end)
  local warning
  if #candidates == 0 and #counters == 1 then
    target_columns = counters
    warning = names[counters[1]]
      .. " is the only numeric column, so it is the target, but it looks like a row counter."
  end
  local is_target, ignored_columns = list.invert(target_columns), {}
  for column, name in ipairs(names) do
    local is_blank = name == "" and reasons[column] == "empty"
    if reasons[column] and not is_target[column] and not is_blank then
      local label = name ~= "" and name or "column " .. column
      table.insert(ignored_columns, { name = label, why = reasons[column] })
    end
  end
  return list.take(names, target_columns), ignored_columns, warning
end

return schema
