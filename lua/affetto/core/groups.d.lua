---@meta

---@class affetto.core
local core = {}

--- Assigns the distinct labels the codes 1, 2, ... in order of first appearance. NaN's code is NaN.
---@param labels any[]|affetto.Array
---@return affetto.Array codes, any[] distinct_labels
function core.encode_labels(labels) end

--- Stable sort of the rows by their codes, which are from 1 to `group_count`. Returns the row
--- indices and each group's row count. Rows with a NaN code are excluded.
---@param codes affetto.Array
---@param group_count integer
---@return affetto.Array order, integer[] lengths
function core.sort_by_code(codes, group_count) end

--- For each group and column: the count, the mean, and the sum of squared deviations from the mean.
--- NaNs are ignored.
---@param codes affetto.Array
---@param group_count integer
---@param values affetto.Array
---@return affetto.Array counts, affetto.Array means, affetto.Array squares
function core.compute_group_statistics(codes, group_count, values) end

--- Groups rows into responses by their keys, in order of first appearance, and reduces each to one row
--- per distinct time that has a value, in ascending order, holding the means at that time. A response
--- without values is dropped. Without `keys`, the rows form one response, and there are two results.
---@param times affetto.Array
---@param values affetto.Array
---@param keys affetto.Array? by row
---@param rows affetto.Array? those to merge, in ascending order; all by default
---@param label_by_key any[]? a key that it lacks gets the label false; by default a label is the key
---@return affetto.Array times, affetto.Array values, integer[] lengths, any[] labels
function core.merge_responses(times, values, keys, rows, label_by_key) end

--- Concatenates the tracks' responses, merging those with the same track and rater's name as
--- `merge_responses` does. Each argument is a list by track.
---@param times affetto.Array[]
---@param values affetto.Array[]
---@param lengths integer[][] of its responses
---@param rater_names (string|false)[][] of its responses
---@return affetto.AnnotationMatrix matrix without `target_type` or methods
function core.stack_annotations(times, values, lengths, rater_names) end

--- A curve's given columns, at the times from `from` to `to` at which any of them has a value.
---@param times affetto.Array
---@param values affetto.Array
---@param columns integer[]
---@param from number?
---@param to number?
---@return affetto.Array times, affetto.Array values
function core.select_curve(times, values, columns, from, to) end

--- The sampling rate of some ascending times, in Hz, to seven digits. It is robust to gaps and rounding.
---@param time_vectors affetto.Array[]
---@return number? rate nil if no vector has two times
function core.estimate_rate(time_vectors) end
