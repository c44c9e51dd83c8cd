local Table = require("affetto.report.table")
local af = require("affetto")
local browser = require("browser")
local files = require("affetto.io.files")
local list = require("affetto.util.list")
local shell = require("shell")
local support = require("support")
local timelines = require("timelines")

local FILE_NAME, ARTIST = '<b>"x"<b> $(id) #1 100%.mp3', "=1+1 `ls` </script> a|b *c* \\d_{e} ~^&"

local function require_program(program)
  return support.require_program(program, it, pending)
end

describe("a table", function()
  local score_table = Table.new({ "who", "n", "R²", "p" }, {
    { FILE_NAME, 3, { 0.5, -0.25, 0.75 }, 1e-9 },
    { ARTIST, 4, { 0 / 0 }, 0.5 },
    { "[x]", 5, 1.0 },
  }, { title = ARTIST, notes = { "λ" } })
  local function save_table(name)
    local path = support.make_directory() .. "/" .. name
    score_table:save(path)
    return path
  end

  it("gives an interval three columns in CSV, and one in the terminal", function()
    local rows = support.parse_csv(score_table:format("csv"))
    assert.same({ "who", "n", "R²", "R²_low", "R²_high", "p" }, { table.unpack(rows[1]) })
    assert.same({ FILE_NAME, "3", "0.5", "-0.25", "0.75", "1e-09" }, { table.unpack(rows[2]) })
    assert.matches("3  0.500 [-0.250, 0.750]  <0.001", tostring(score_table), 1, true)
    support.assert_raises(function()
      save_table("t.doc")
    end, ".tex")
  end)

  it("escapes MathJax delimiters in a notebook", function()
    local rendered = Table.new({ "who" }, { { "$a$ \\(b" } }):display()["text/html"]
    assert.matches("<span>$</span>a<span>$</span> <span>\\</span>(b", rendered, 1, true)
  end)

  require_program("cmark-gfm")("escapes text in Markdown", function()
    local page = shell.read_output({
      "cmark-gfm",
      "--unsafe",
      "-e",
      "table",
      "-e",
      "strikethrough",
      save_table("t.md"),
    })
    local entities = { ["&lt;"] = "<", ["&gt;"] = ">", ["&quot;"] = '"', ["&amp;"] = "&" }
    local cells = {}
    for cell in page:gmatch('<td align="left">([^<]*)</td>') do
      cells[#cells + 1] = cell:gsub("&%a+;", entities)
    end
    assert.same({ FILE_NAME, ARTIST, "[x]" }, cells)
  end)

  local it_with_tex = support.require_program("pdftotext", require_program("pdflatex"), pending)
  it_with_tex("escapes text in LaTeX #slow", function()
    local directory = files.split_path(save_table("t.tex"))
    support.write_file(
      directory .. "/paper.tex",
      [[\documentclass{article}\begin{document}\input{t}\end{document}]]
    )
    shell.read_output(("cd %s && pdflatex -halt-on-error paper"):format(shell.quote({ directory })))
    local printed = shell.read_output({ "pdftotext", "-layout", directory .. "/paper.pdf", "-" })
    for _, expected in ipairs({ FILE_NAME, "=1+1 `ls` </script> a|b *c* \\d", "[x]" }) do
      assert.matches(expected, printed, 1, true)
    end
  end)

  it_with_tex("fits a table of effects on an article's page #slow", function()
    local interval = { -0.123, -0.456, -0.789 }
    local names = { "feature", "r", "FDR p (r)", "β", "FDR p (β)", "VIF" }
    local wide_table =
      Table.new(names, { { "harmonic_change", interval, 0.01, interval, 0.01, 12.5 } })
    local document = "\\documentclass{article}\\begin{document}%s\\end{document}"
    local path = support.write_file("paper.tex", document:format(wide_table:format("latex")))
    local directory = files.split_path(path)
    local log =
      shell.read_output({ "pdflatex", "-halt-on-error", "-output-directory", directory, path })
    assert.matches("Output written", log)
    assert.not_matches("Overfull", log)
  end)

  require_program("ssconvert")("is not evaluated as formulas by a spreadsheet #slow", function()
    local output_path = support.make_directory() .. "/out.csv"
    Table.new({ "who", "n" }, { { "=1+1", 1 }, { "@SUM(1)", 2 } }):save(output_path .. ".csv")
    shell.read_output({ "ssconvert", "--recalc", output_path .. ".csv", output_path })
    assert.matches("=1%+1.*@SUM", support.read_file(output_path))
  end)
end)

describe("a result", function()
  it("has a methods paragraph, exports and notebook representations", function()
    local dataset = af.dataset(support.get_corpus())
    local result =
      af.evaluate(support.make_mean_recipe(), dataset, { folds = 3, seed = 7, transductive = true })
    assert.matches(
      "24 tracks.*affetto " .. af.version .. ".*3 folds by artist.*seed 7.*test tracks included",
      result:methods()
    )
    assert.matches("\\begin{tabular}", result:format("latex"))
    local largest_errors, directory = result:tables().misses.rows, support.make_directory()
    local errors = ((result.predictions - result.rated) / result.rated:std(1)):abs()
    support.assert_close(errors:max(), largest_errors[1][6], 1e-9)
    result:export(directory)
    assert.equal(
      "misses.csv misses.md misses.tex predicted.pdf predicted.svg scores.csv scores.md scores.pdf scores.svg scores.tex",
      table.concat(files.list_directory(directory), " ")
    )
    for _, value in ipairs({ result, dataset, dataset:tidy(), dataset:inspect() }) do
      assert.matches("<table>.*arousal", value:display()["text/html"])
    end
    assert.matches("<svg", result:figures().predicted:display()["image/svg+xml"])
  end)

  it("names the compared recipes and the bootstrap's clusters", function()
    local path = support.write_table("arousal,album_name", 8, function(track)
      return ("%d,album %d"):format(track * 5 % 9, track // 2)
    end)
    local options = { folds = 2, group = "album_name", compare = "default" }
    local result = af.evaluate(support.make_mean_recipe(), path, options)
    for _, format in ipairs({ "table", "html" }) do
      assert.matches(
        "cluster bootstrap over groups of tracks with the same album_name.*minus .-default",
        result:format(format)
      )
    end
  end)

  it("is reported without gnuplot, and never over an input", function()
    local page, recipe =
      support.make_directory() .. "/r.html",
      support.write_file(
        "r.lua",
        "return { af.features.log_mel(), af.sparse.pool(), af.learn.svr() }"
      )
    shell.read_output({
      "env",
      "PATH=/nowhere",
      support.program,
      "evaluate",
      support.get_corpus(),
      "--no-cache",
      "--recipe",
      recipe,
      "--report",
      page,
    })
    assert.matches("Not drawn: figures need gnuplot.*Methods", support.read_file(page))
    for _, argv in ipairs({
      { "evaluate", support.get_corpus() },
      { "inspect", support.get_corpus() },
      { "predict", support.get_track(1) },
    }) do
      assert.matches(
        "will not overwrite",
        support.run_affetto(list.extend(argv, { "--report", support.get_track(1) })).stderr
      )
    end
  end)
end)

describe("a report of one track", function()
  it("can be in the export directory, and does not change stdout", function()
    local argv, directory =
      { "predict", support.get_track(1), "--format=csv" }, support.make_directory() .. "/new"
    local outcome_without_report = support.run_affetto(argv)
    assert.same(
      outcome_without_report,
      support.run_affetto(
        list.extend(argv, { "--report", directory .. "/a.html", "--export", directory })
      )
    )
    assert.matches('class="explanation">%a', support.read_file(directory .. "/a.html"))
  end)
end)

describe("a page, in a browser with no network, #slow", function()
  local directory, audio_path
  setup(function()
    directory = support.make_directory()
    files.make_directory(directory .. "/music")
    audio_path = support.write_audio(
      directory .. "/music/" .. FILE_NAME,
      support.make_melody(1, 12),
      { rate = 22050, artist = ARTIST }
    )
    support.write_audio(
      directory .. "/music/other.aiff",
      support.make_melody(2) * 0.1,
      { rate = 22050 }
    )
  end)

  local page_count = 0
  local function write_report(argv, status)
    page_count = page_count + 1
    local page = ("%s/%d.html"):format(directory, page_count)
    local outcome = support.run_affetto(list.extend(argv, { "--report", page }))
    assert.equal(status or 0, outcome.status, outcome.stderr)
    return page
  end

  require_program("chromium")(
    "plays one track, and moves the cursor and the marker with it",
    function()
      local track_page, transcoded = browser.run_scripts(
        write_report({ "predict", audio_path }),
        [[
      const player = query("audio"), cursor = () => query("#cursor").getBoundingClientRect().x;
      const start = cursor(), dot = query("#marker").outerHTML, box = query("#curves .frame").getBoundingClientRect();
      await player.play();
      await waitUntil(() => cursor() > start + 5);
      player.pause();
      click(query("#curves"), { clientX: box.x + 0.75 * box.width, clientY: box.y + 5 });
      return { heading: query("h1").textContent, lead: query(".lead").textContent, time: Math.round(player.currentTime),
        moved: query("#marker").outerHTML !== dot, bars: queryAll(".meter").length, explanation: query(".explanation").textContent };
    ]],
        write_report({ "predict", directory .. "/music/other.aiff", "--timeline" }),
        [[
      await query("audio").play();
      return [Math.round(query("audio").duration), queryAll(".meter").length, query("audio").src.slice(0, 15)];
    ]]
      )
      assert.same(
        { FILE_NAME, 9, true, 16 },
        { track_page.heading, track_page.time, track_page.moved, track_page.bars }
      )
      assert.equal(ARTIST, track_page.lead:sub(1, #ARTIST))
      assert.matches("ed by", track_page.explanation)
      assert.same({ 6, 16, "data:audio/mpeg" }, transcoded)
    end
  )

  require_program("chromium")(
    "shows an evaluation or an inspection, with users' text escaped",
    function()
      local header = ('id,artist,"%s"'):format(ARTIST)
      local path = support.write_table(header, 6, function(track)
        return ('"%s%d",%s%d,%d'):format(
          FILE_NAME:gsub('"', '""'),
          track,
          "`a`",
          track,
          track * 5 % 7
        )
      end)
      local report_path = directory .. "/time-varying.html"
      af.evaluate(
        "default",
        timelines.open_dataset(timelines.write_known_effects(4, 20)),
        { folds = 2 }
      )
        :report(report_path)
      local SCRIPT = [[return { text: query("main").innerText, scripts: queryAll("script").length,
      figures: queryAll("img").map((image) => new DOMParser().parseFromString(atob(image.src.split(",")[1]), "image/svg+xml").documentElement.textContent) }]]
      local evaluation_page, inspection_page, curves_page = browser.run_scripts(
        write_report({ "evaluate", path }),
        SCRIPT,
        write_report({ "inspect", path }),
        SCRIPT,
        report_path,
        SCRIPT
      )
      local rating = ARTIST:gsub(" ", "_")
      for _, visit in ipairs({ evaluation_page, inspection_page }) do
        assert.equal(1, visit.scripts)
        assert.matches(rating, visit.text, 1, true)
        assert.matches(rating, visit.figures[1], 1, true)
      end
      assert.matches(FILE_NAME, evaluation_page.text, 1, true)
      assert.matches("Within%-track scores.*time only.*Methods", curves_page.text)
      assert.equal(3, #curves_page.figures)
    end
  )
end)
