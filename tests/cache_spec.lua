local files = require("affetto.io.files")
local json = require("affetto.io.json")
local lfs = require("lfs")
local list = require("affetto.util.list")
local shell = require("shell")
local support = require("support")

describe("the cache", function()
  local cache
  before_each(function()
    cache = support.make_directory()
  end)

  local function list_entries()
    return support.split_lines(shell.read_output({ "find", cache, "-name", "*.safetensors" }))
  end

  local function run_features(path, steps, flag)
    local set =
      support.write_file("set.lua", "return { " .. (steps or "af.features.log_mel()") .. " }")
    local outcome =
      support.run_affetto({ "features", path, "--set", set, "--format=json", flag }, cache)
    assert.equal(0, outcome.status)
    return outcome.stdout:match('"rows".*'), outcome.stderr
  end

  local function make_logging_step(identity)
    return ("af.features.log_mel(), af.step({ %s apply = function(x) io.stderr:write('ran') return x:mean(1) end })"):format(
      identity
    )
  end

  it("is keyed by the audio's content, not its name", function()
    local path = support.write_file("a.wav", support.read_file(support.get_track(1)))
    local first = run_features(path)
    assert.equal(first, (run_features(support.get_track(1))))
    assert.equal(1, #list_entries())
    assert.not_equal(
      first,
      (run_features(support.write_file(path, support.read_file(support.get_track(2)))))
    )
  end)

  it("is keyed by settings at full precision", function()
    run_features(support.get_track(1), "af.features.log_mel({ bands = 40.0, low = 0 })")
    run_features(support.get_track(1))
    assert.equal(1, #list_entries())
    run_features(support.get_track(1), "af.features.log_mel({ high = 8000 })")
    run_features(support.get_track(1), "af.features.log_mel({ high = 8000.000000000001 })")
    assert.equal(3, #list_entries())
  end)

  it("keeps a Lua step's results only under a name and version", function()
    local runs = {}
    for index, identity in ipairs({
      "",
      "",
      "name = 'm', version = 1,",
      "name = 'm', version = 1,",
      "name = 'm', version = 2,",
    }) do
      runs[index] = select(2, run_features(support.get_track(1), make_logging_step(identity)))
    end
    assert.same({ "ran", "ran", "ran", "", "ran" }, runs)
  end)

  it("notices an edit to a Lua step whose version was not raised", function()
    local before = make_logging_step("name = 'm', version = 1,")
    local after = before:gsub("x:mean", "x:max")
    assert.not_equal(
      run_features(support.get_track(1), before),
      (run_features(support.get_track(1), after))
    )
  end)

  it("does not return the predictions of an earlier release", function()
    local script = support.write_file(
      "release.lua",
      [[require("affetto.config").version = arg[1]
        af.shipped({ timeline = true }):predict(arg[2])]]
    )
    local counts = {}
    for index, release in ipairs({ "1", "1", "2" }) do
      assert.equal(
        0,
        support.run_affetto({ "run", script, release, support.get_track(1) }, cache).status
      )
      counts[index] = #list_entries()
    end
    assert.is_true(counts[1] == counts[2] and counts[3] > counts[2])
  end)

  it("returns the intervals and explanations that a file alone would get", function()
    local function predict(arguments)
      return support.run_affetto(list.concat({ "predict", "--format=json" }, arguments), cache).stdout
    end
    local paths = { support.get_track(1), support.get_track(2), support.get_track(3) }
    predict(paths)
    local cached = predict({ paths[2] })
    assert.matches("arousal_why", cached)
    assert.equal(predict({ paths[2], "--no-cache" }), cached)
  end)

  it("notices an edit to the state of a loaded model", function()
    local script = support.write_file(
      "state.lua",
      [[local model = af.shipped()
        local before = model:predict(arg[1])
        local state = model:state("gp")
        state.inducing_points = state.inducing_points * 0
        assert(model:predict(arg[1]).arousal ~= before.arousal)]]
    )
    local outcome = support.run_affetto({ "run", script, support.get_track(1) }, cache)
    assert.equal(0, outcome.status, outcome.stderr)
  end)

  it("recomputes a damaged entry", function()
    local first, entry = run_features(support.get_track(1)), list_entries()[1]
    local intact = support.read_file(entry)
    support.write_file(entry, intact:sub(1, -5) .. "\0\0\0\0")
    assert.same({ first, "" }, { run_features(support.get_track(1)) })
    assert.is_true(intact == support.read_file(entry))
  end)

  it("is untouched with --no-cache, and skipped if it cannot be written", function()
    local first = run_features(support.get_track(1), nil, "--no-cache")
    assert.equal(0, #list_entries())
    cache = support.write_file("not-a-directory", "")
    assert.same({ first, "" }, { run_features(support.get_track(1)) })
  end)

  describe("when it is warm", function()
    --- Runs a command twice in one process, and says how many files each run decoded.
    local COUNTING = [[
      local core = require("affetto.core")
      local collect, decoded = core.run_graph, 0
      function core.run_graph(nodes, inputs)
        decoded = decoded + (type(inputs[1]) == "string" and #inputs or 0)
        return collect(nodes, inputs)
      end
      for _ = 1, 2 do
        assert(require("affetto.cli").main({ table.unpack(arg) }) == 0)
        io.stderr:write(decoded, " ")
        decoded = 0
      end]]

    it("avoids all decoding", function()
      local script, track = support.write_file("count.lua", COUNTING), support.get_track(1)
      for _, case in ipairs({
        { "1 0 ", "predict", track },
        { "1 0 ", "predict", track, "--timeline" },
        { "1 0 ", "features", track, "--set=psychoacoustic" },
        { "24 0 ", "evaluate", support.get_corpus(), "--folds=2" },
        {
          "24 0 ",
          "train",
          support.get_corpus(),
          "--recipe",
          support.write_file("r.lua", support.SMALL_RECIPE),
          "-o",
          cache .. "/m",
        },
      }) do
        assert.equal(case[1], support.run_affetto({ "run", script, table.unpack(case, 2) }).stderr)
      end
    end)

    support.require_program("ffmpeg", it, pending)("needs no libav", function()
      local path = require("media").convert(support.get_track(1), "a.m4a", "")
      local cold = support.run_affetto({ "predict", path }, cache)
      assert.equal(0, cold.status)
      assert.same(
        cold,
        shell.run({
          "env",
          "XDG_CACHE_HOME=" .. cache,
          require("media").install_without_libav(),
          "predict",
          path,
        })
      )
    end)
  end)

  describe("has a command", function()
    local function get_cache_state(...)
      local outcome = support.run_affetto({ "cache", "--format=json", ... }, cache)
      assert.same({ 0, "" }, { outcome.status, outcome.stderr })
      return json.decode(outcome.stdout)
    end

    it("that shows it, and clears nothing but its entries", function()
      assert.same(
        { folder = cache .. "/affetto", entries = 0, bytes = 0, limit = 10e9 },
        get_cache_state()
      )
      run_features(support.get_track(1))
      assert.matches(
        "1 entry in 32.77 kB, of at most 10 GB",
        support.run_affetto({ "cache" }, cache).stdout
      )
      local subdirectory = files.split_path(list_entries()[1])
      local notes = support.write_file(subdirectory .. "/notes.txt", "mine")
      local abandoned, in_progress =
        support.write_file(subdirectory .. "/.affetto-1", ""),
        support.write_file(subdirectory .. "/.affetto-2", "")
      lfs.touch(abandoned, 0, 0)
      assert.equal(0, get_cache_state("--clear").entries)
      assert.same(
        { "file", nil, "file" },
        { files.get_type(notes), files.get_type(abandoned), files.get_type(in_progress) }
      )
    end)

    it("that evicts the least recently used entries", function()
      local by_track = {}
      for track = 1, 3 do
        run_features(support.get_track(track))
        by_track[track] =
          shell.read_output({ "find", cache, "-name", "*.safetensors", "-mtime", "-1" }):sub(1, -2)
        lfs.touch(by_track[track], track, track)
      end
      run_features(support.get_track(1))
      assert.equal(2, get_cache_state("--trim=70k").entries)
      assert.is_nil(files.get_type(by_track[2]))
    end)

    it("that sets a size limit, which later runs keep", function()
      assert.equal(300000, get_cache_state("--limit=0.3M").limit)
      run_features((files.split_path(support.get_corpus())))
      local after = get_cache_state()
      assert.is_true(after.bytes <= 300000 and after.entries >= 7)
      assert.equal(0, get_cache_state("--limit=0").entries)
      run_features(support.get_track(1))
      assert.equal(0, #list_entries())
      assert.equal(2, support.run_affetto({ "cache", "--limit=lots" }, cache).status)
    end)
  end)
end)
