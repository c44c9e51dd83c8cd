local af = require("affetto")
local list = require("affetto.util.list")
local npy_support = require("npy_support")
local support = require("support")

local assert_close, assert_raises = support.assert_close, support.assert_raises
local NAN = 0 / 0

describe("af.read.csv", function()
  it("gives vectors for numbers, and lists for text", function()
    local path = support.write_file("t.csv", 'id;Mean BPM;title\n007;1,5;"a;b"\n8;NA;\n')
    local columns, names = af.read.csv(path, { text = { "id" } })
    assert.same({ "id", "Mean BPM", "title" }, names)
    assert.same({ { "007", "8" }, { "a;b", "" } }, { columns.id, columns.title })
    assert.same({ 1.5, -1 }, columns["Mean BPM"]:fill_nan(-1):totable())
  end)

  it("reads one column, and a header alone", function()
    assert.same({ 1, 2 }, af.read.csv(support.write_file("t.csv", "x\n1\n2\n")).x:totable())
    assert.equal(0, #af.read.csv(support.write_file("t.csv", "x,y\n")).y)
  end)

  it("skips titles, comments and a separator line above the header", function()
    for _, preamble in ipairs({ "Study 1\n\n", "Study 1,\n", "# a, b\n# c\n", "sep=,\n" }) do
      local columns, names = af.read.csv(support.write_file("t.csv", preamble .. "x,y\n1,2\n3,4\n"))
      assert.same({ { "x", "y" }, { 2, 4 } }, { names, columns.y:totable() })
    end
  end)

  it("does not take a header that starts with # for a comment", function()
    local columns = af.read.csv(support.write_file("t.csv", "# id,bpm\na,60\nb,70\nc,80\n"))
    assert.same({ { "a", "b", "c" }, { 60, 70, 80 } }, { columns["# id"], columns.bpm:totable() })
  end)

  it("does not take a cell with a comma for the header of a single column", function()
    for _, body in ipairs({ "1,5\n2,5\n3,5\n", "Hello, world\nB\nC\n" }) do
      local _, names = af.read.csv(support.write_file("t.csv", "x\n" .. body))
      assert.same({ "x" }, names)
    end
  end)

  it("names the line of a row that is too long", function()
    assert_raises(function()
      af.read.csv(support.write_file("t.csv", "x,y\n1,2\n1,2,3\n"))
    end, "t.csv:3: 3 cells")
  end)
end)

describe("af.read.json", function()
  it("reads null as NaN in a list, and as nil in an object", function()
    local value =
      af.read.json(support.write_file("t.json", '{"a": [1, null, 0.1], "b": null, "c": "é"}'))
    assert.same({ 1, -1, 0.1 }, af.array(value.a):fill_nan(-1):totable())
    assert.same({ "a", "c" }, list.sort_keys(value))
  end)

  it("keeps integers, and rounds floats correctly", function()
    local content = "[1, -7, 1.0, 1e2, 9007199254740993, 1e999, 0.1234567890123456789, 4.9e-324]"
    local values = af.read.json(support.write_file("t.json", content))
    assert.same(assert(load("return {" .. content:sub(2, -2) .. "}"))(), values)
    assert.same(
      { "integer", "integer", "float", "float", "integer" },
      list.map(list.take_first(values, 5), math.type)
    )
  end)

  it("reads what json.encode writes, exactly", function()
    local exponents = support.make_normal(3000, nil, 2) * 30
    local data = {
      numbers = (support.make_normal(3000, nil, 1) * exponents:exp()):totable(),
      ['"\\\0\n\u{2028}é'] = { {}, true, "\u{1F3B5}" },
    }
    local content = require("affetto.io.json").encode(data)
    assert.same(data, af.read.json(support.write_file("t.json", content)))
    assert.truthy(content:find('{"\\"\\\\\\u0000\\n\\u2028é":[[],true,', 1, true))
  end)

  it("names the line of an error", function()
    local line_by_content =
      { ['{\n"a": oops}'] = 2, ["[1]\n\n[2]"] = 3, ["[1,\n2,\n3\n"] = 3, [("["):rep(5000)] = 1 }
    for content, line in pairs(line_by_content) do
      assert_raises(function()
        af.read.json(support.write_file("t.json", content))
      end, ("t.json:%d: not valid JSON"):format(line))
    end
  end)
end)

describe("af.read.npy", function()
  local function read(...)
    return af.read.npy(support.write_file("t.npy", npy_support.format_file(...)))
  end

  it("reads each type, byte order and memory order", function()
    for descriptor, format in pairs({
      ["<f4"] = "<f",
      [">f8"] = ">d",
      ["|i1"] = "i1",
      [">i2"] = ">i2",
      ["<i8"] = "<i8",
    }) do
      local data = string.pack(format:rep(6), 1, -2, 3, 4, 5, -6)
      assert.same({ { 1, -2, 3 }, { 4, 5, -6 } }, read(descriptor, "2, 3", data):totable())
      assert.same({ { 1, 3, 5 }, { -2, 4, -6 } }, read(descriptor, "2, 1, 3", data, true):totable())
    end
    assert.same({ 255, 1 }, read("|u1", "2,", "\255\1"):totable())
    local halves = string.pack("<I2I2I2I2", 0x3C00, 0xC100, 1, 0x7C00)
    assert.same({ 1, -2.5, 2 ^ -24, math.huge }, read("<f2", "4,", halves):totable())
  end)

  it("refuses objects, more axes and a wrong size", function()
    for message, arguments in pairs({
      ["the dtype is '|O'"] = { "|O", "1,", "x" },
      ["one or two axes"] = { "|u1", "2, 2, 2", "12345678" },
      ["but the file has 3"] = { "<f8", "1000000, 1000000", "123" },
    }) do
      assert_raises(function()
        read(table.unpack(arguments))
      end, "t.npy", message)
    end
  end)
end)

describe("sorting", function()
  it("is stable, with NaNs last, along any axis", function()
    assert.same(
      { 5, 3, 6, 1, 4, 2 },
      af.array({ 2, NAN, 0, 2, -math.huge, -0.0 }):argsort():totable()
    )
    local matrix = af.array({ { 3, 1 }, { 0, 2 } }, "float32")
    assert.same({ 0, 1, 2, 3 }, matrix:sort():totable())
    assert.same({ { 0, 1 }, { 3, 2 } }, matrix:sort(1):totable())
    assert.same({ { 2, 1 }, { 1, 2 } }, matrix:argsort(2):totable())
  end)

  it("agrees with table.sort on many values with ties", function()
    local values = (support.make_normal(5000, nil, 1) * 300):floor() ^ 3
    local order = list.range(#values)
    table.sort(order, function(a, b)
      return values[a] < values[b] or values[a] == values[b] and a < b
    end)
    assert.same(order, values:argsort():totable())
  end)

  local normal = support.make_normal(20000, nil, 2)
  local values_by_distribution = {
    normal = normal,
    tied = (normal * 2):floor() * -0.5,
    constant = normal * 0 + 3,
    ["adjacent doubles"] = 1 + (normal * 1000):floor() * 2 ^ -52,
    ["subnormal to infinite"] = (normal * 300):exp() * support.make_normal(20000, nil, 3),
    ["half NaN"] = normal ^ 0.5,
  }
  for name, all_values in pairs(values_by_distribution) do
    it("sorts short and long rows stably: " .. name, function()
      for _, values in ipairs({
        all_values,
        all_values:copy("float32"),
        all_values:slice({ 1, 900 }),
      }) do
        local order, sorted = values:argsort(), values:sort()
        local expected, indices = values:take(order):totable(), order:totable()
        local actual, violation_count = sorted:totable(), 0
        for i, value in ipairs(expected) do
          local previous, is_nan = expected[i - 1] or -math.huge, value ~= value
          local is_tie = previous == value or is_nan and previous ~= previous
          local is_ordered = is_tie and (indices[i - 1] or 0) < indices[i]
            or not is_tie and (is_nan or previous < value)
          local matches = actual[i] == value or is_nan and actual[i] ~= actual[i]
          violation_count = violation_count + (is_ordered and matches and 0 or 1)
        end
        assert.equal(0, violation_count)
      end
    end)
  end
end)

describe("a long row's extremum", function()
  it("is found at any index, and so is a NaN", function()
    for _, length in ipairs({ 33, 512, 530 }) do
      local spikes = af.array.zeros(length, length, length == 530 and "float32" or nil)
      for index = 1, length do
        spikes[index][index] = index
      end
      assert.same(list.range(length), spikes:max(2):totable())
      assert.same(list.range(length), (-(-spikes):min(2)):totable())
      assert.equal(length, ((-spikes) ^ 0.5):max(2):isnan():sum())
    end
  end)
end)

describe("lstsq", function()
  it("recovers coefficients, whether well or badly conditioned", function()
    local coefficients = support.make_normal(5, 2, 1)
    for _, offset in ipairs({ 0, 1e3, 1e6 }) do
      local design = support.make_normal(40, 5, 2) + offset
      local solution, rank = design:lstsq(design:dot(coefficients))
      assert_close(coefficients, solution, 1e-14 * (offset + 1))
      assert.equal(5, rank)
    end
  end)

  it("gives the solution of minimum norm if there are several", function()
    local solution, rank = af.array({ { 1, 2 }, { 2, 4 }, { 3, 6 } }):lstsq(af.array({ 5, 10, 15 }))
    assert_close({ 1, 2 }, solution, 1e-12)
    assert.equal(1, rank)
    assert_close({ 1, 1 }, (af.array({ { 1, 1 } }):lstsq(af.array({ 2 }))), 1e-12)
  end)

  it("refuses NaN and unequal row counts", function()
    assert_raises(function()
      af.array.ones(2, 1):lstsq(af.array({ 1, NAN }))
    end, "the right-hand side has", "in row 2")
    assert_raises(function()
      af.array.ones(2, 1):lstsq(af.array.ones(3))
    end, "has 2 rows")
  end)
end)

describe("a prediction in Lua", function()
  local pretty = require("affetto.tools.repl.pretty")

  it("prints its scores before its explanations", function()
    local prediction = { a = 1, a_low = 0, a_why = "x", b = 2, b_low = 1, b_why = "y" }
    assert.matches("a = 1.*b = 2.*b_low.*a_why", pretty.format(prediction))
    assert.matches("a +b +a_low +b_low +a_why", pretty.format({ prediction, prediction }))
  end)

  it("points to apply for an array", function()
    assert_raises(function()
      af.shipped():predict(af.array.zeros(10))
    end, "not an array", "model:apply")
  end)

  support.require_program("gnuplot", it, pending)("is plotted over time", function()
    local prediction =
      { time = af.array({ 100, 101 }), joy = af.array({ 0, 1 }), fear = af.array({ 1, 0 }) }
    assert.matches(
      "fear.* 100.2<.*joy",
      require("affetto.tools.repl.quick_plot")(prediction):render("svg")
    )
  end)
end)

describe("a scatter plot", function()
  support.require_program("gnuplot", it, pending)(
    "labels its own visible points with literal text",
    function()
      local labelled =
        af.plot.scatter({ series = { { y = { 1, NAN, 2 }, labels = { "a_`b`", "hidden", 7 } } } })
      local svg = af.plot
        .panels({ labelled, af.plot.scatter({ series = { { y = { 1, 2 } } } }) })
        :render("svg")
      assert.equal(1, select(2, svg:gsub("a_`b`", "")))
      assert.is_nil(svg:find("hidden<"))
    end
  )
end)

describe("the tempo of a long window", function()
  it("is the median, although the window's centre is past the end", function()
    local phase = af.array.range(0, 22050 * 10 - 1) / 22050 % 0.5
    local clicks = (phase * -80):exp() * support.make_normal(#phase, nil, 1) * 0.3
    assert_close(
      120,
      af.features.tempo({ hop = 1000 }):apply(clicks, { rate = 22050 }).values[1][1],
      2
    )
  end)
end)
