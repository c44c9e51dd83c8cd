local af = require("affetto")
local core = require("affetto.core")
local csv_table = require("affetto.io.csv_table")
local list = require("affetto.util.list")
local support = require("support")

local NAN = 0 / 0

describe("the cells of a table", function()
  it("parse to the same doubles as tonumber", function()
    local values = support.make_normal(3000, 1, 1)
      * 10 ^ (support.make_normal(3000, 1, 2) * 12):floor()
    for index, value in pairs(values:flatten()) do
      local formatted = ({ "%.17g", "%.4f", "%+.3E", "%.0f", "%.15g" })[index % 5 + 1]:format(value)
      assert.equal(tonumber(formatted) + 0.0, core.parse_number(formatted), formatted)
      assert.equal(
        tonumber(formatted) + 0.0,
        core.parse_number((formatted:gsub("%.", ","))),
        formatted
      )
    end
    assert.same({ -0.5, 5 }, { core.parse_number("\u{2212}.5"), core.parse_number("5.") })
    for _, cell in ipairs({ "", ".", "-", "1e", "e1", "1e999", "0x10", "1.2.3", "1 2", "inf" }) do
      assert.is_nil(core.parse_number(cell), cell)
    end
  end)

  for _, line_ending in ipairs({ "\n", "\r\n", "\r" }) do
    for _, break_count in ipairs({ 0, 40 }) do
      it(
        ("keep their line numbers in a long text, with %d line break_count in a cell"):format(
          break_count
        ),
        function()
          local remark = "a" .. (line_ending .. "b,"):rep(break_count)
          local lines = list.map(list.range(9000), function(row)
            return ('%d.5,"%s",%s'):format(row, remark, ("x"):rep(row % 30))
              .. line_ending:rep(1 + row % 2)
          end)
          local csv =
            csv_table.parse("t.csv", "n,remark,x" .. line_ending .. table.concat(lines), { "n" })
          assert.equal(af.array.range(1.5, 9000.5), csv:read_numbers({ 1 }):flatten())
          for row = 1, 9000, 7 do
            assert.equal(remark, csv.cells:get(row, 2))
            assert.equal(2 + (row - 1) * (1 + break_count) + row // 2, csv:get_line(row))
          end
        end
      )
    end
  end

  it("are the same with and without a quoted cell, which libcsv parses", function()
    local tokens =
      { ",", ",", "\n", "\r", "\r\n", " ", "\t", "\u{A0}", "\v", "a", "1.5", ("x"):rep(40) }
    local function list_rows(content, separator)
      local cells = core.parse_csv(content, separator)
      return list.map(list.range(#cells), function(row)
        return cells:get_line(row) .. ":" .. table.concat(cells:get_row(row), "|")
      end)
    end
    for seed = 1, 200 do
      local indices = (af.array.random(seed, nil, { seed = seed }) * #tokens):floor() + 1
      local body, separator =
        table.concat(list.take(tokens, indices:totable())), seed % 2 == 0 and "," or "\t"
      assert.same(list_rows('"h"\n' .. body, separator), list_rows("h\n" .. body, separator))
    end
  end)

  it("resolve the ambiguous 1,234 by any other cell", function()
    local function parse_first_cell(last_line)
      local csv = csv_table.parse("t", "a\tb\n" .. ("1,234\t1\n"):rep(30000) .. last_line, { "a" })
      return csv:read_numbers({ 1 })[1][1], #csv.problems
    end
    assert.same({ 1.234, 0 }, { parse_first_cell("1\t0,5") })
    assert.equal(30000, select(2, parse_first_cell("1\t0.5")))
  end)

  it("drop rows that are longer than the header, and keep the others in order", function()
    local csv = csv_table.parse("t", "a,b\n1,1,1\n2,2\n3,3,3,3\n4,4,\n5,5,5\n6\n", { "a" })
    assert.same({ 2, 4, 6 }, csv:read_numbers({ 1 }):flatten():totable())
    local messages = list.map({ "2: 3", "4: 4", "6: 3" }, function(location)
      return ("t:%s cells, but the header has 2"):format(location)
    end)
    assert.same(messages, csv_table.list_problems({ csv }))
  end)

  it("are validated as UTF-8 at every offset", function()
    for padding = 0, 17 do
      for _, bytes in ipairs({
        "é",
        "\u{1F3B5}",
        "\0",
        "\xE9",
        "\xC0\x80",
        "\xED\xA0\x80",
        "\xF0\x9F",
      }) do
        local content = ("a"):rep(padding) .. bytes .. ("b"):rep(padding % 10)
        assert.equal(utf8.len(content) ~= nil, core.is_utf8(content))
      end
    end
  end)

  it("can be replaced by rows that keep their line numbers", function()
    local csv = csv_table.parse("t", "a,b\n1,2\n", { "a" })
    csv:replace_rows({ "X", "y" }, { { "1", 'a,"b' }, { "", "" }, { "2.5" } }, { 7, 8, 9 })
    assert.same({ "x", "y" }, csv.names)
    assert.same({ 1, 2.5 }, csv:read_numbers({ 1 }):flatten():totable())
    assert.same({ 'a,"b', 7, 9 }, { csv.cells:get(1, 2), csv:get_line(1), csv:get_line(2) })
    support.assert_raises(function()
      core.make_cells({ { "a" } }, {})
    end, "integer line")
  end)
end)

describe("rows with labels", function()
  it("are encoded and grouped in order of appearance", function()
    local codes, labels = core.encode_labels({ "b", 7, "b", NAN, 7.0, "c" })
    assert.same({ { 1, 2, 1, 0, 2, 3 }, { "b", 7, "c" } }, { codes:fill_nan(0):totable(), labels })
    local order, lengths = core.sort_by_code(codes, 4)
    assert.same({ { 1, 3, 2, 5, 6 }, { 2, 2, 1, 0 } }, { order:totable(), lengths })
  end)

  it("are encoded in pairs, as a Lua table would encode them", function()
    local first = (support.make_normal(2000, 1, 1) * 4):floor():flatten()
    local second = (support.make_normal(2000, 1, 2) * 4):floor():flatten() / 8
    local expected_codes, keys = core.encode_labels(list.map(first:totable(), function(value, row)
      return value .. " " .. second[row]
    end))
    assert.same({ expected_codes, #keys }, { core.encode_pairs(first, second) })
    local codes = core.encode_pairs(af.array({ 0, NAN, 1, -0.0 }), af.array({ 1, 1, NAN, 1 }))
    assert.same({ 1, 0, 0, 1 }, codes:fill_nan(0):totable())
  end)

  it("are averaged at each time, response by response", function()
    local times, values, lengths, keys = core.merge_responses(
      af.array({ 2, 1, 2, NAN, 3, 5, 1 }),
      af.array({
        { 1, NAN },
        { 2, 3 },
        { 5, 4 },
        { 9, 9 },
        { NAN, NAN },
        { NAN, NAN },
        { 7, NAN },
      }),
      af.array({ 8, 8, 8, 8, 8, 3, 4 })
    )
    assert.same({ { 1, 2, 1 }, { 2, 1 }, { 8, 4 } }, { times:totable(), lengths, keys })
    assert.same({ { 2, 3 }, { 3, 4 }, { 7, -1 } }, values:fill_nan(-1):totable())
  end)
end)
