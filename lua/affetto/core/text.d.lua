---@meta

---@class affetto.core
local core = {}

--- Converts the longest valid prefix of `bytes`. Returns nothing if iconv does not know `encoding`.
---@param bytes string
---@param encoding string
---@return string? converted, boolean? is_valid whether all of the input was converted
function core.convert_to_utf8(bytes, encoding) end

--- The case-folded NFKD form, without ignorable characters, and with typographic quotes, dashes and
--- spaces as ASCII. Raises unless `input` is valid UTF-8.
---@param input string
---@param replace_punctuation boolean? replaces each punctuation character with a space
---@return string
function core.fold_unicode(input, replace_punctuation) end

---@param bytes string
---@return string
function core.encode_base64(bytes) end

--- Parses one JSON value. A number without a fraction or an exponent becomes an integer.
---@param source string
---@param null_element any what null becomes in a list; elsewhere it becomes nil
---@return any value, string? error_message, integer parsed_length the bytes up to the error, if any
function core.decode_json(source, null_element) end

--- Keys are sorted, and NaN and infinities become null. Raises on anything but plain data.
---@param value any
---@param replace? fun(value: any): any transforms each value before it is encoded
---@return string
function core.encode_json(value, replace) end
