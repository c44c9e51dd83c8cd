local af = require("affetto")
local errors = require("affetto.util.errors")
local files = require("affetto.io.files")
local list = require("affetto.util.list")
local support = require("support")
local table_support = require("table_support")

local format_trials, get_expected = table_support.format_trials, table_support.get_expected
local summarise = table_support.summarise

describe("a table's schema", function()
  local directory
  setup(function()
    directory = table_support.make_clip_directory()
  end)
  local function open_table(content, settings)
    return af.dataset(support.write_file(directory .. "/t.csv", content), settings)
  end
  local function assert_refused(content, settings, ...)
    support.assert_raises(function()
      open_table(content, settings)
    end, ...)
  end
  local CLEAN = format_trials("file,rater,arousal", "c$clip.wav,p$rater,$value")

  local CLEAN_EQUIVALENTS = {
    ["plain"] = { "file,rater,arousal", "c$clip.wav,p$rater,$value" },
    ["with any name for the audio column"] = {
      "stimulus,rater,arousal",
      "c$clip.wav,p$rater,$value",
    },
    ["in another language"] = { "vp;Reiz;arousal", "P0$rater;C$clip;$value" },
    ["with numbered raters"] = { "vp,file,arousal", "$rater,c$clip.wav,$value" },
    ["whose id is the rater"] = { "file,id,arousal", "c$clip.wav,$rater,$value" },
    ["whose id is the row"] = { "id,file,participant,arousal", "$row,c$clip.wav,p$rater,$value" },
    ["whose id is the trial"] = {
      "id,file,participant,arousal",
      "$trial,c$clip.wav,p$rater,$value",
    },
    ["whose file column names the data file"] = {
      "filename,clip,who,arousal",
      "p$rater.log,c$clip,p$rater,$value",
    },
    ["with camelCase metadata"] = {
      "ParticipantID,file,trialNumber,ReactionTime,arousal",
      "$rater,c$clip.wav,$trial,$rt,$value",
    },
    ["with meaningless names for a counter, a clock and reaction times"] = {
      "file,rater,aa,bb,cc,dd,arousal",
      "c$clip.wav,p$rater,$trial,$clock,$rt,1700000$rt000,$value",
    },
    ["whose time column holds reaction times"] = {
      "file,rater,time,arousal",
      "c$clip.wav,p$rater,$rt,$value",
    },
    ["with raters in two cases"] = {
      "file,rater,arousal",
      function(trial)
        return trial.trial < 3 and "c$clip.wav,p$rater,$value" or "c$clip.wav,P$rater,$value"
      end,
    },
    ["under a title, with an instruction row"] = {
      "Study 1, 2020\n\nsound,judge,arousal\nWelcome,j1,",
      "c$clip.wav,j$rater,$value",
    },
  }
  for variant, case in pairs(CLEAN_EQUIVALENTS) do
    it("is inferred for a table " .. variant, function()
      assert.same(get_expected("arousal"), summarise(open_table(format_trials(case[1], case[2]))))
    end)
  end

  it("ignores reaction times in seconds beside integer ratings, but not a slider's", function()
    local normal = support.make_normal(300, 2, 1)
    local function list_target_names(compute_value)
      local lines = list.map(normal:totable(), function(draws, row)
        local rating = math.floor(4 + draws[1])
        return ("c%d.wav,p%d,%.3f,%d"):format(
          row % 3 + 1,
          (row - 1) // 3,
          compute_value(draws[2]),
          rating
        )
      end)
      return list.pluck(
        open_table("file,rater,aa,arousal\n" .. table.concat(lines, "\n")).ratings,
        "name"
      )
    end
    assert.same(
      { "arousal" },
      list_target_names(function(draw)
        return 0.3 + math.exp(0.6 * draw)
      end)
    )
    assert.same(
      { "aa", "arousal" },
      list_target_names(function(draw)
        return 5 + 4 * draw / math.sqrt(1 + draw ^ 2)
      end)
    )
  end)

  local function format_long(header, first, second)
    return format_trials(
      header,
      ("c$clip.wav,p$rater,%s,$value\nc$clip.wav,p$rater,%s,$inverse"):format(first, second)
    )
  end

  it("has one value per row if a column completes the key", function()
    for _, header in ipairs({ "file,participant,emotion,rating", "a,b,c,d" }) do
      assert.same(
        get_expected("happy", "sad"),
        summarise(open_table(format_long(header, "happy", "sad")))
      )
    end
    local content = format_long("file,who,was,response", "froh", "müde")
    assert.same(get_expected("froh", "müde"), summarise(open_table(content)))
    local respelled = content
      :gsub("who", "rater")
      :gsub("müde", "mu\u{308}de", 1)
      :gsub("froh", "Froh.", 2)
      :gsub("Froh%.", "froh", 1)
    assert.same(get_expected("froh", "mu\u{308}de"), summarise(open_table(respelled)))
  end)

  it("keeps targets apart when each rater rated only one", function()
    local dataset = open_table(format_trials("file,rater,emotion,rating", function(trial)
      return "c$clip.wav,p$rater," .. (trial.rater % 2 == 0 and "happy" or "sad") .. ",$value"
    end))
    assert.same({ 2, 1 }, summarise(dataset).values["c1.wav"])
  end)

  it("is refused where a role is ambiguous, with the options that settle it", function()
    local conditions = format_long("file,rater,venue,arousal", "live", "studio")
    assert_refused(
      conditions,
      nil,
      "'venue' ('live', 'studio')",
      "--where venue=live",
      "--column dimension=none"
    )
    assert.same(
      get_expected("arousal"),
      summarise(open_table(conditions, { where = { "venue=live" } }))
    )
    local averaged = open_table(conditions, { columns = { dimension = "none" } })
    assert.same({ 4.5, 4.5 }, { averaged.values:min(), averaged.values:max() })
    assert.matches("they differ in venue", tostring(averaged))

    local coded = format_long("file,rater,skala,wert", "1", "2")
    assert_refused(coded, nil, "--column dimension=skala")
    assert.same(
      get_expected("1", "2"),
      summarise(open_table(coded, { columns = { dimension = "skala" } }))
    )

    assert.same(
      { "wert" },
      summarise(open_table(coded, { columns = { dimension = "none" } })).targets
    )

    local numbered = "file,vp,arousal"
    for clip = 1, 6 do
      for rater = 1, 4 do
        numbered = numbered .. ("\nc%d.wav,%d,%d"):format(clip, rater, clip + rater % 2)
      end
    end
    assert_refused(numbered, nil, "--column rater=vp", "--column time=vp")
    assert.same(
      get_expected("arousal"),
      summarise(open_table(numbered, { columns = { rater = "vp" } }))
    )

    local two_files =
      format_trials("Prime Sound,probe,rater,arousal", "c$rater.wav,c$clip.wav,p$rater,$value")
    assert_refused(two_files, nil, "--column file=prime_sound or --column file=probe")
    assert.same(
      get_expected("arousal"),
      summarise(open_table(two_files, { columns = { file = "probe" } }))
    )
    assert_refused(
      CLEAN,
      { columns = { rater = "judge" } },
      "--column rater: there is no column 'judge'"
    )
  end)

  it("never averages over a column that may name the targets", function()
    assert_refused(
      format_long("file,rater,question_number,rating", "1", "2"),
      nil,
      "--column dimension=question_number"
    )
    assert_refused(
      format_long("file,rater,block,response", "groovy", "dark"),
      nil,
      "--column dimension=block"
    )
    local anonymous =
      format_trials("file,adjektiv,wert", "c$clip,froh,$value\nc$clip,matt,$inverse")
    assert_refused(anonymous, nil, "--column dimension=adjektiv")
    local two_factors = format_trials(
      "file,rater,locus,emotion,rating",
      "c$clip,p$rater,felt,happy,$value\nc$clip,p$rater,felt,sad,$inverse\nc$clip,p$rater,seen,happy,1\nc$clip,p$rater,seen,sad,2"
    )
    assert_refused(two_factors, nil, "--where locus=felt")
    assert.same(
      get_expected("happy", "sad"),
      summarise(open_table(two_factors, { where = { "locus=felt" } }))
    )
  end)

  it("keeps targets whose names only resemble metadata", function()
    local content = format_trials("file,rater1,time_pressure", "c$clip,$value,$inverse")
    assert.same({ "rater1", "time_pressure" }, summarise(open_table(content)).targets)
  end)

  it("averages one rater's repeated time series instead of interleaving them", function()
    local lines = list.map(list.range(12), function(row)
      local take = (row - 1) // 6
      return ("c1,p,%d,%g,%d"):format(take + 1, (row - 1) % 6 + take / 10, 2 + 4 * take)
    end)
    local dataset =
      open_table("file,rater,take,time,y\n" .. table.concat(lines, "\n"), { timeline = true })
    assert.same({ 4, 4 }, dataset.curves[1].values:slice({ 2, 3 }):flatten():totable())
    assert.matches("time series over take", tostring(dataset))
  end)

  it("averages repeated trials, and says so", function()
    local dataset = open_table(
      format_trials(
        "file,rater,block,arousal",
        "c$clip.wav,p$rater,1,$value\nc$clip.wav,p$rater,2,$value"
      )
    )
    assert.same(get_expected("arousal"), summarise(dataset))
    assert.matches(
      "Averaged 48 rows .* repeated trials, the first on line 2; they differ in block",
      tostring(dataset)
    )
  end)

  local function format_series(header, template, start_time)
    local lines = { header }
    for rater = 1, 2 do
      for clip = 1, 3 do
        for second = 1, 7 do
          local time = (start_time or 0) + second + rater / 5
          local variables = {
            rater = rater,
            clip = clip,
            time = time,
            second = second,
            ms = math.floor(1000 * time),
          }
          variables.value = (second * clip + 4 * rater) % 9
          table.insert(lines, (template:gsub("%$(%l+)", variables)))
        end
      end
    end
    return table.concat(lines, "\n")
  end

  it("finds the time and the raters of time series", function()
    local TEMPLATE = "c$clip.wav,p$rater,$time,$value"
    local expected =
      open_table(format_series("file,rater,time,arousal", TEMPLATE), { timeline = true })
    for header, template in pairs({
      ["file,rater,timestamp,arousal"] = TEMPLATE,
      ["file,user,time,arousal"] = TEMPLATE,
      ["a,b,c,arousal"] = TEMPLATE,
      ["file,user,positionMs,arousal"] = "c$clip.wav,$rater,$ms,$value",
    }) do
      local content = format_series(header, template)
      local dataset = open_table(content, { timeline = true })
      assert.same({ 2, 3 }, { dataset:count_listeners(), #dataset.tracks }, header)
      support.assert_close(expected.curves[2].values, dataset.curves[2].values, 1e-3)
      assert_refused(content, nil, "add --timeline")
    end
    assert_refused(
      format_series("file,rater,k,arousal", "c$clip.wav,p$rater,$second,$value"),
      nil,
      "--column time=k"
    )
    assert_refused(
      format_series("file,rater,timestamp,arousal", TEMPLATE, 1.7e9),
      nil,
      "--column time=none"
    )
  end)

  it("does not take the labels of sections for raters", function()
    local lines = list.map(list.range(14), function(step)
      return ("c1.wav,%g,%s,%d"):format(
        step / 2,
        (step <= 4 or step > 10) and "a1" or "b1",
        step % 5
      )
    end)
    local dataset =
      open_table("file,time,section,y\n" .. table.concat(lines, "\n"), { timeline = true })
    assert.is_nil(dataset:count_listeners())
  end)

  it("refuses a missing-value code until an option explains it", function()
    for _, code in ipairs({ -99, 999, -1, 88 }) do
      local content = CLEAN .. "c1.wav,p5," .. code
      assert_refused(content, nil, "t.csv:26: arousal is " .. code, "--missing=" .. code, "--scale")
      assert.same(get_expected("arousal"), summarise(open_table(content, { missing = { code } })))
      local declared = open_table(content, { declare = { ["*"] = { min = -1000, max = 1000 } } })
      assert.equal((6 + code) / 5, summarise(declared).values["c1.wav"][1])
    end
    assert_refused(CLEAN .. "c1.wav,p5,-99\nc2.wav,p5,-98", nil, "is -99", "is -98")
    assert_refused(
      format_long("file,rater,emotion,value", "a", "b") .. "c1,p5,b,99",
      nil,
      "b is 99"
    )
    assert.equal(99, open_table("file,y\nc1,12\nc2,55\nc3,70\nc4,99").values:max())
    local spelled = CLEAN .. "c1.wav,p5,#NULL!\nc2.wav,p5,-\nc3.wav,p5,Skipped"
    assert.same(get_expected("arousal"), summarise(open_table(spelled, { missing = "skipped" })))
  end)

  it("reads percentages and anchored scale points, but not numbered titles", function()
    local dataset = open_table(format_trials("file,rater,arousal,joy", function(trial)
      return "c$clip.wav,p$rater,$value"
        .. (trial.value == 7 and " - Very much" or "")
        .. ",$inverse%"
    end))
    assert.same(get_expected("arousal", "joy"), summarise(dataset))
    local titled = open_table("file,label,y\nc1,1 - Dawn,4\nc2,2 - Noon,1\nc3,3 - Dusk,2")
    assert.same({ "y" }, summarise(titled).targets)
  end)

  it("never merges rows at a stray quotation mark", function()
    local dataset = open_table(
      'file,title,y\nc1,"Dawn" (live),1\nc2,12" mix,2\nc3,"Up, down",3\nc4,"say "hi" now",4\nc5,"a\n""b""",5\nc6,C,6\n'
    )
    assert.same({ 1, 2, 3, 4, 5, 6 }, dataset.values:flatten():totable())
    assert.same(
      { '"Dawn" (live)', '12" mix', "Up, down", 'say "hi" now', 'a\n"b"', "C" },
      list.pluck(list.pluck(dataset.tracks, "columns"), "title")
    )
    assert_refused(
      'file,title,y\nc1,"Dawn,1\nc2,B,2\nc3,"Up, down",3\n',
      nil,
      "t.csv:2: a quotation mark"
    )
  end)

  it("matches file names across Unicode forms and case, unless that is ambiguous", function()
    local clip = support.read_file(directory .. "/c1.wav")
    files.make_directory(directory .. "/Set")
    for _, name in ipairs({ "e\u{301}tude.wav", "Set/Waltz.WAV", "Set/air.wav", "Set/AIR.wav" }) do
      support.write_file(directory .. "/" .. name, clip)
    end
    local dataset = open_table("file,y\n\u{E9}tude.wav,2\nset/waltz.wav,7\nSet/air,4\n")
    assert.same(
      { ["e\u{301}tude.wav"] = { 2 }, ["Waltz.WAV"] = { 7 }, ["air.wav"] = { 4 } },
      summarise(dataset).values
    )
    assert_refused("file,y\nSet/Air.wav,4\n", nil, "t.csv:2: 'Set/Air.wav' could be")
  end)

  it("reports a rating whose row names no audio", function()
    assert_refused(
      CLEAN .. ",p1,3\nc9,p1,3",
      nil,
      "t.csv:26: file is empty",
      "t.csv:27: 'c9': no such file"
    )
  end)

  it(
    "gives the clean result or a refusal when columns are renamed, reordered and padded",
    function()
      local state = 16
      local function draw(count)
        state = (state * 1103515245 + 12345) % 2147483648
        return state // 65536 % count + 1
      end
      local function choose(items)
        return items[draw(#items)]
      end
      local function make_name(names)
        local letters = list.map(list.range(6), function()
          return choose({ "b", "k", "q", "x", "z", "w" })
        end)
        return draw(2) == 1 and choose(names) or table.concat(letters)
      end
      local PADDING = {
        { { "trialIndex", "loop.thisN", "Nr" }, "$trial" },
        { { "", "Unnamed: 0", "row", "id" }, "$row" },
        { { "RT", "key.rt", "responseTime", "time" }, "$rt" },
        { { "time_elapsed", "sound.started", "timestamp" }, "$clock" },
        { { "StartDate", "when" }, "2024-03-0$rater 10:1$trial:00" },
        { { "age", "yearsOfTraining" }, "2$rater" },
        { { "bpm", "loudness" }, "1$clip" },
        { { "genre", "emotion", "style" }, "kind $clip" },
        { { "comment", "notes" }, "remark $row" },
        { { "version", "lab" }, "3" },
        { { "unused" }, "" },
      }
      local clean_count, CASE_COUNT = 0, 120
      for _ = 1, CASE_COUNT do
        local is_long = draw(3) == 1
        local columns = {
          {
            make_name({ "file", "stimulus", "Sound File", "item" }),
            choose({ "c$clip.wav", "c$clip" }),
          },
          {
            make_name({ "rater", "user", "ID", "SubjectNr", "vp" }),
            choose({ "p$rater", "$rater" }),
          },
          { is_long and make_name({ "rating", "score" }) or "arousal", "$value", "$inverse" },
          is_long and { make_name({ "question", "dimension" }), "happy", "sad" }
            or { "valence", "$inverse" },
        }
        for _, padding in ipairs(PADDING) do
          if draw(4) == 1 then
            table.insert(columns, { make_name(padding[1]), padding[2] })
          end
        end
        for index = #columns, 2, -1 do
          local other_index = draw(index)
          columns[index], columns[other_index] = columns[other_index], columns[index]
        end
        local separator = choose({ ",", ";", "\t" })
        local template = table.concat(list.pluck(columns, 2), separator)
        if is_long then
          local second_cells = list.map(columns, function(column)
            return column[3] or column[2]
          end)
          template = template .. "\n" .. table.concat(second_cells, separator)
        end
        local content = format_trials(table.concat(list.pluck(columns, 1), separator), template)
        local ok, result = errors.try(open_table, content)
        if ok then
          local names = is_long and { "happy", "sad" } or { "arousal", "valence" }
          local indices = list.take(list.invert(list.pluck(result.ratings, "name")), names)
          assert.equal(2, #result.ratings, content)
          assert.same(
            get_expected(table.unpack(names)),
            summarise(result:on_scales(indices, list.take(result.ratings, indices))),
            content
          )
          clean_count = clean_count + 1
        else
          assert.matches("t%.csv.*%-%-%l", result, nil, nil, content .. result)
        end
      end
      assert.is_true(clean_count > CASE_COUNT / 2, clean_count .. " were read")
    end
  )
end)
