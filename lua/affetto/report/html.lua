--- HTML templates with automatic escaping. Every string is escaped; only the results of this
--- module's functions are treated as markup.
local core = require("affetto.core")
local list = require("affetto.util.list")
local text = require("affetto.util.text")

local html = {}

--- HTML that is safe to insert without escaping.
---@class affetto.Markup
---@field source string the HTML text

---@alias affetto.Content any markup, text, a number, false for nothing, or a list of these

local ENTITIES =
  { ["&"] = "&amp;", ["<"] = "&lt;", [">"] = "&gt;", ['"'] = "&quot;", ["'"] = "&#39;" }

---@param content affetto.Content?
---@return string
function html.render(content)
  if type(content) == "table" then
    return content.source or table.concat(list.map(content, html.render))
  elseif math.type(content) == "float" then
    return text.format_decimal("%.6g", content)
  end
  if not content then
    return ""
  end
  return (text.sanitise(tostring(content)):gsub("[&<>\"']", ENTITIES))
end

--- Replaces each {} in `template` with the next value, rendered.
---@param template string
---@param ... affetto.Content?
---@return affetto.Markup
function html.fill(template, ...)
  local values, index = { ... }, 0
  local source = template:gsub("{}", function()
    index = index + 1
    return html.render(values[index])
  end)
  return { source = source }
end

--- The template filled once for each item.
---@param template string
---@param items affetto.Content[]
---@return affetto.Markup[]
function html.fill_each(template, items)
  return list.map(items, function(item)
    return html.fill(template, item)
  end)
end

--- Renders `content` with each $ and backslash in its own element, so that MathJax does not parse
--- them as delimiters. No attribute in `content` may contain either character.
---@param content affetto.Content
---@return string
function html.render_for_notebook(content)
  return (html.render(content):gsub("[$\\]", "<span>%0</span>"))
end

--- A script element that holds JSON. Each "<" is escaped, so no string in it can end the element.
---@param id string
---@param json_text string
---@return affetto.Markup
function html.embed_json(id, json_text)
  local content = { source = (json_text:gsub("<", "\\u003c")) }
  return html.fill('<script type="application/json" id="{}">{}</script>\n', id, content)
end

--- A base64 data URL.
---@param media_type string
---@param bytes string
---@return affetto.Markup
function html.make_data_url(media_type, bytes)
  return { source = "data:" .. media_type .. ";base64," .. core.encode_base64(bytes) }
end

return html
