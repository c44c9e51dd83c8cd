--- A table of results, for a terminal, a spreadsheet, a manuscript, a page or a notebook.
local files = require("affetto.io.files")
local html = require("affetto.report.html")
local list = require("affetto.util.list")
local options = require("affetto.util.options")
local tabulate = require("affetto.io.tabulate")
local text = require("affetto.util.text")
local text_width = require("affetto.report.text_width")

--- A list is {estimate, lower bound, upper bound}.
---@alias affetto.TableCell string|number|number[]

--- A table of results.
---@class affetto.Table
---@field names string[] the column names
---@field rows affetto.TableCell[][] each cell is text, a number, or {estimate, lower bound, upper bound}
---@field title string? the caption
---@field notes string[] sentences printed below the table
---@field p_columns string[] the names of the columns that hold p-values
local Table = { __name = "affetto.Table" }
Table.__index = Table

--- The format for each file extension.
Table.EXTENSIONS = { csv = "csv", json = "json", md = "markdown", tex = "latex", txt = "table" }

local FORMAT_OPTION = options.one_of(nil, { "table", "csv", "json", "markdown", "latex", "html" })
local OPTION_SPECS = {
  title = options.of_type(nil, "string"),
  notes = options.of_type({}, "table"),
  p_columns = options.of_type({ "p" }, "table"),
}
local NAN = 0 / 0
local MAX_DISPLAYED_ROWS = 200

---@param names string[]
---@param rows affetto.TableCell[][]
---@param table_options {title: string?, notes: string[]?, p_columns: string[]?}?
---@return affetto.Table
function Table.new(names, rows, table_options)
  local self = options.check("table", table_options, OPTION_SPECS)
  for index, row in ipairs(rows) do
    if #row > #names then
      error(
        ("table: row %d has %d cells, but must have at most %d (one per column)"):format(
          index,
          #row,
          #names
        ),
        2
      )
    end
  end
  self.names, self.rows = names, rows
  return setmetatable(self, Table)
end

---@param cell affetto.TableCell?
---@param is_p_value boolean
---@return string
local function format_cell(cell, is_p_value)
  if type(cell) == "table" then
    local value, low, high = table.unpack(list.map(cell, tabulate.format_cell))
    if low and low ~= "-" then
      return ("%s [%s, %s]"):format(value, low, high)
    end
    return value
  elseif is_p_value and type(cell) == "number" and cell == cell then
    return text.format_p_value(cell)
  end
  return math.type(cell) == "integer" and tostring(cell) or tabulate.format_cell(cell or "")
end

--- The cells formatted for display, and which columns contain text rather than numbers.
---@return string[][] rows, table<integer, boolean> is_text_column
function Table:as_text()
  local is_text_column = { true }
  local rows = list.map(self.rows, function(row)
    return list.map(self.names, function(name, column)
      local cell = row[column]
      if type(cell) == "string" and cell:find("^[-+]?%.?[^-+%d.]") then
        is_text_column[column] = true
      end
      return format_cell(cell, list.contains(self.p_columns, name))
    end)
  end)
  return rows, is_text_column
end

--- The column names and rows, with each interval's bounds in the columns NAME_low and NAME_high.
---@return string[], affetto.Cell[][]
function Table:flattened()
  local names, has_interval = {}, {}
  for column, name in ipairs(self.names) do
    for _, row in ipairs(self.rows) do
      has_interval[column] = has_interval[column] or type(row[column]) == "table"
    end
    table.insert(names, name)
    if has_interval[column] then
      list.extend(names, { name .. "_low", name .. "_high" })
    end
  end
  return names,
    list.map(self.rows, function(row)
      if #row == #names then
        return row
      end
      local cells = {}
      for column = 1, #self.names do
        local parts = type(row[column]) == "table" and row[column] or { row[column] }
        for part = 1, has_interval[column] and 3 or 1 do
          cells[#cells + 1] = parts[part] or NAN
        end
      end
      return cells
    end)
end

local FORMATTERS = {}

---@param self affetto.Table
---@return string
function FORMATTERS.csv(self)
  return tabulate.render("csv", self:flattened())
end

---@param self affetto.Table
---@return string
function FORMATTERS.json(self)
  return tabulate.render("json", self:flattened())
end

---@param self affetto.Table
---@return string
function FORMATTERS.table(self)
  local rows, is_text_column = self:as_text()
  return tabulate.render("table", self.names, rows, is_text_column)
end

---@param source string
---@return string
local function escape_markdown(source)
  return (text.sanitise(source):gsub("[\\`*_%[%]<>|&$~#@:]", "\\%0"))
end

---@param self affetto.Table
---@return string
function FORMATTERS.markdown(self)
  local rows, is_text_column = self:as_text()
  local lines = list.map(list.extend({ self.names }, rows), function(row)
    return "| " .. table.concat(list.map(row, escape_markdown), " | ") .. " |\n"
  end)
  table.insert(lines, 2, "|" .. table.concat(list.map(self.names, function(_, column)
    return is_text_column[column] and ":---|" or "---:|"
  end)) .. "\n")
  if self.title then
    table.insert(lines, 1, "**" .. escape_markdown(self.title) .. "**\n\n")
  end
  if #self.notes > 0 then
    table.insert(lines, "\n" .. escape_markdown(table.concat(self.notes, " ")) .. "\n")
  end
  return table.concat(lines)
end

local LATEX_ESCAPES = {
  ["\\"] = "\\textbackslash{}",
  ["~"] = "\\textasciitilde{}",
  ["^"] = "\\textasciicircum{}",
  ["<"] = "\\textless{}",
  [">"] = "\\textgreater{}",
  ["|"] = "\\textbar{}",
  ["`"] = "\\textasciigrave{}",
  ['"'] = '\\texttt{"}',
  ["["] = "{[}",
  ["*"] = "{*}",
  ["-"] = "-{}",
  ["β"] = "$\\beta$",
  ["Δ"] = "$\\Delta$",
  ["λ"] = "$\\lambda$",
  ["ρ"] = "$\\rho$",
  ["χ"] = "$\\chi$",
}
for character in ("#$%&_{}"):gmatch(".") do
  LATEX_ESCAPES[character] = "\\" .. character
end

---@param source string
---@return string
local function escape_latex(source)
  local escaped = text.sanitise(source):gsub(utf8.charpattern, LATEX_ESCAPES)
  return (escaped:gsub("%f[%w-]%-{}(%d)", "$-$%1"))
end

--- In points: the text width of the class `article`, and the mean width of a character at 10 points.
local LATEX_PAGE_WIDTH, LATEX_CHARACTER_WIDTH = 345, 4.6
--- In characters: how much wider a minus sign is than the mean.
local MINUS_EXTRA_WIDTH = 0.7
--- From the widest. `scale` multiplies the characters' widths, and `padding` is on each side of a cell.
local LATEX_LAYOUTS = {
  { scale = 1, padding = 6, commands = "" },
  { scale = 0.925, padding = 4, commands = "\\small\\setlength{\\tabcolsep}{4pt}\n" },
  { scale = 0.85, padding = 3, commands = "\\footnotesize\\setlength{\\tabcolsep}{3pt}\n" },
  { scale = 0.8, padding = 2, commands = "\\scriptsize\\setlength{\\tabcolsep}{2pt}\n" },
  {
    scale = 0.72,
    padding = 2,
    commands = "\\fontsize{6}{8}\\selectfont\\setlength{\\tabcolsep}{2pt}\n",
  },
}

--- The commands for the largest type in which a table is estimated to fit, or else for the smallest.
---@param rows string[][] with the header
---@return string
local function choose_latex_layout(rows)
  local column_count, character_count = #rows[1], 0
  for column = 1, column_count do
    local max_width = 0
    for _, row in ipairs(rows) do
      local cell = text.sanitise(row[column])
      local _, minus_count = cell:gsub("%-", "")
      max_width = math.max(max_width, text_width.measure(cell) + MINUS_EXTRA_WIDTH * minus_count)
    end
    character_count = character_count + max_width
  end
  for _, layout in ipairs(LATEX_LAYOUTS) do
    local text_points = character_count * LATEX_CHARACTER_WIDTH * layout.scale
    if text_points + 2 * layout.padding * column_count <= LATEX_PAGE_WIDTH then
      return layout.commands
    end
  end
  return LATEX_LAYOUTS[#LATEX_LAYOUTS].commands
end

---@param self affetto.Table
---@return string
function FORMATTERS.latex(self)
  local rows, is_text_column = self:as_text()
  table.insert(rows, 1, self.names)
  local lines = list.map(rows, function(row)
    return table.concat(list.map(row, escape_latex), " & ") .. " \\\\\n"
  end)
  local columns = list.map(self.names, function(_, column)
    return is_text_column[column] and "l" or "r"
  end)
  local sentences = list.extend({}, self.notes)
  if self.title then
    table.insert(sentences, 1, self.title .. ".")
  end
  local caption = table.concat(sentences, " ")
  return table.concat({
    "\\begin{table}\n\\centering\n",
    caption ~= "" and "\\caption{" .. escape_latex(caption) .. "}\n" or "",
    choose_latex_layout(rows),
    "\\begin{tabular}{" .. table.concat(columns) .. "}\n\\hline\n",
    lines[1] .. "\\hline\n" .. table.concat(lines, "", 2),
    "\\hline\n\\end{tabular}\n\\end{table}\n",
  })
end

--- Allows a line break after each underscore.
---@param name string
---@return affetto.Markup
local function add_word_breaks(name)
  return { source = (html.render(name):gsub("_", "_<wbr>")) }
end

--- The HTML table element, without title or notes. `decorate` may return markup to replace a cell's
--- text.
---@param decorate? fun(row: integer, column: integer, cell_text: string): affetto.Markup?
---@return affetto.Markup
function Table:markup(decorate)
  local rows, is_text_column = self:as_text()
  local function get_alignment(column)
    return is_text_column[column] and "left" or "right"
  end
  local body = list.map(rows, function(row, index)
    return html.fill(
      '<tr data-row="{}">{}</tr>\n',
      index,
      list.map(row, function(cell_text, column)
        local cell = self.rows[index][column]
        local content = decorate and decorate(index, column, cell_text)
        if type(cell) == "table" then
          content = html.fill("{} <small>{}</small>", cell_text:match("^(%S*) ?(.*)"))
          cell = cell[1]
        end
        local sort_key = type(cell) == "number" and html.fill(' data-value="{}"', cell)
        return html.fill(
          '<td style="text-align:{}"{}>{}</td>',
          get_alignment(column),
          sort_key,
          content or cell_text
        )
      end)
    )
  end)
  local head = list.map(self.names, function(name, column)
    return html.fill(
      '<th scope="col" style="text-align:{}">{}</th>',
      get_alignment(column),
      add_word_breaks(name)
    )
  end)
  return html.fill("<table>\n<thead><tr>{}</tr></thead>\n<tbody>\n{}</tbody></table>\n", head, body)
end

---@param self affetto.Table
---@return string
function FORMATTERS.html(self)
  local parts = { self:markup() }
  if self.title then
    table.insert(parts, 1, html.fill("<p><strong>{}</strong></p>\n", self.title))
  end
  if #self.notes > 0 then
    table.insert(parts, html.fill("<p><small>{}</small></p>\n", table.concat(self.notes, " ")))
  end
  return html.render_for_notebook(parts)
end

--- The table as text. CSV and JSON have at least nine significant digits; other formats have three
--- decimals.
---@param format "table"|"csv"|"json"|"markdown"|"latex"|"html"
---@return string
function Table:format(format)
  return FORMATTERS[options.check_value("table", "the format", format, FORMAT_OPTION)](self)
end

--- Writes the table in the format that the extension names: csv, json, md, tex or txt.
---@param path string
function Table:save(path)
  local format = Table.EXTENSIONS[files.get_extension(path)]
  if not format then
    files.raise_error(
      path,
      "the extension of a table must be one of ."
        .. table.concat(list.sort_keys(Table.EXTENSIONS), ", .")
    )
  end
  files.write(path, self:format(format))
end

--- The table's representations for a notebook, by MIME type, truncated to 200 rows.
---@return table<string, string>
function Table:display()
  local notes = list.extend({}, self.notes)
  if #self.rows > MAX_DISPLAYED_ROWS then
    table.insert(notes, 1, ("%d more rows."):format(#self.rows - MAX_DISPLAYED_ROWS))
  end
  local rows = list.take_first(self.rows, MAX_DISPLAYED_ROWS)
  local preview =
    Table.new(self.names, rows, { title = self.title, notes = notes, p_columns = self.p_columns })
  return { ["text/plain"] = tostring(preview), ["text/html"] = preview:format("html") }
end

---@return string
function Table:__tostring()
  local notes = table.concat(list.map(self.notes, text.sanitise), "\n")
  return (self.title and text.sanitise(self.title) .. "\n\n" or "")
    .. self:format("table"):sub(1, -2)
    .. (notes ~= "" and "\n\n" .. notes or "")
end

return Table
