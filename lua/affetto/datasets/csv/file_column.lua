--- Finds, by its cells, the column that names the audio files, and the header above it.
local AudioPaths = require("affetto.datasets.csv.audio_paths")
local array = require("affetto.data.array")
local column_names = require("affetto.datasets.column_names")
local core = require("affetto.core")
local files = require("affetto.io.files")
local list = require("affetto.util.list")
local option_hints = require("affetto.datasets.csv.option_hints")
local text = require("affetto.util.text")

local file_column = {}

local MAX_SAMPLED_ROWS = 2000
local MAX_SAMPLED_CELLS = 200
--- The strength of a column's evidence. Bare numbers are weakest, since ratings are numbers too.
local NUMBERS, MISSING_FILES, NAMES = 1, 2, 3

--- The number of a row's distinct cells that could be column names.
---@param row_cells string[]
---@return integer
local function count_names(row_cells)
  return #list.filter(list.deduplicate(row_cells), function(cell)
    return not core.is_missing(cell) and not core.parse_number(cell)
  end)
end

--- The first row and column whose cell satisfies `is_key`, as does a later one if there are later rows.
---@param cells affetto.Cells
---@param is_key fun(cell: string): boolean
---@return integer? row
local function find_first_key_row(cells, is_key)
  local first_row_by_column = {}
  for row = 2, #cells do
    for column, cell in ipairs(cells:get_row(row)) do
      if is_key(cell) then
        if first_row_by_column[column] or row == #cells then
          return first_row_by_column[column] or row
        end
        first_row_by_column[column] = row
      end
    end
  end
  local rows = list.take(first_row_by_column, list.sort_keys(first_row_by_column))
  return #rows == 1 and rows[1] or nil
end

--- A locator of the header above the first cell that satisfies `is_key`: the row with the most names,
--- which a title or an instruction trial does not have.
---@param is_key fun(cell: string): boolean
---@return affetto.HeaderLocator
function file_column.make_header_locator(is_key)
  return function(cells)
    local key_row = find_first_key_row(cells, is_key)
    local width = key_row and #cells:get_row(key_row)
    local best_row, best_score = nil, 0
    for row = 1, (key_row or 0) - 1 do
      local row_cells = cells:get_row(row)
      local name_count = count_names(row_cells)
      -- A title with separators in it may have more names, but is unlikely to have the body's width.
      local score = math.min(name_count, width) + (#row_cells == width and 0.5 or 0)
      if math.max(#row_cells, width) > 1 and name_count > 0 and score > best_score then
        best_row, best_score = row, score
      end
    end
    return best_row
  end
end

---@class affetto.FileCandidate
---@field column integer
---@field strength integer 0 if the column names no audio
---@field found_count integer of its sampled distinct cells
---@field cell_count integer

---@param csv affetto.CsvTable
---@param column integer
---@param audio_paths affetto.AudioPaths
---@return affetto.FileCandidate
local function assess_column(csv, column, audio_paths)
  local rows = array.range(1, math.min(#csv.cells, MAX_SAMPLED_ROWS))
  local cells = list.filter(select(2, csv.cells:encode_column(column, rows)), function(cell)
    return not core.is_missing(cell)
  end)
  cells = list.take_first(cells, MAX_SAMPLED_CELLS)
  local found = list.filter(cells, function(cell)
    return audio_paths:is_audio(cell)
  end)
  local has_extensions = #list.filter(cells, AudioPaths.has_audio_extension) > 0
  local strength = 0
  if #found > 0 and (has_extensions or 2 * #found > #cells) then
    strength = #list.filter(found, core.parse_number) == #found and NUMBERS or NAMES
  elseif has_extensions then
    strength = MISSING_FILES
  end
  return { column = column, strength = strength, found_count = #found, cell_count = #cells }
end

--- Whether two columns name the same files in the first rows.
---@param csv affetto.CsvTable
---@param first integer
---@param second integer
---@param audio_paths affetto.AudioPaths
---@return boolean
local function are_equivalent(csv, first, second, audio_paths)
  for row = 1, math.min(#csv.cells, MAX_SAMPLED_ROWS) do
    local first_path = audio_paths:match(csv.cells:get(row, first))[1]
    if first_path ~= audio_paths:match(csv.cells:get(row, second))[1] then
      return false
    end
  end
  return true
end

--- The candidates with the strongest evidence. One that always names the same file, such as a
--- calibration tone, yields to any that varies.
---@param candidates affetto.FileCandidate[]
---@return affetto.FileCandidate[]
local function select_strongest(candidates)
  local function get_score(candidate)
    local has_several_names = candidate.cell_count > 1 and candidate.strength > NUMBERS
    return candidate.strength + (has_several_names and NAMES or 0)
  end
  local best_score = 0
  candidates = list.filter(candidates, function(candidate)
    return candidate.strength > 0
  end)
  for _, candidate in ipairs(candidates) do
    best_score = math.max(best_score, get_score(candidate))
  end
  return list.filter(candidates, function(candidate)
    return get_score(candidate) == best_score
  end)
end

--- The column that names the audio files; nil if there is none. Raises if there are several.
---@param csv affetto.CsvTable
---@param audio_paths affetto.AudioPaths
---@return integer? column, string? evidence
function file_column.find(csv, audio_paths)
  local function describe(candidate)
    local description = "%d of %d sampled values name audio files"
    return candidate.column, description:format(candidate.found_count, candidate.cell_count)
  end
  local named_column = csv:find_column(column_names.FILE)
  if #csv.cells == 0 then
    return named_column, "its name"
  end
  local named = named_column and assess_column(csv, named_column, audio_paths)
  if named and named.strength > 0 then
    return describe(named)
  end
  local candidates = select_strongest(list.map(csv.names, function(_, column)
    return assess_column(csv, column, audio_paths)
  end))
  local best = candidates[1]
  if named and not (best and best.strength == NAMES) then
    return named_column, "its name"
  elseif not best then
    return nil
  end
  local plausible_candidates = list.filter(candidates, function(candidate)
    return candidate == best
      or best.found_count == 0
      or not are_equivalent(csv, best.column, candidate.column, audio_paths)
  end)
  if #plausible_candidates > 1 then
    local choices = list.map(plausible_candidates, function(candidate)
      return option_hints.format_column("file", csv, candidate.column)
    end)
    local message = "%s could name the audio files: add %s"
    local columns = text.format_count(#plausible_candidates, "column")
    files.raise_error(csv.path, message:format(columns, table.concat(choices, " or ")))
  end
  return describe(best)
end

return file_column
