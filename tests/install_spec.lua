local shell = require("shell")
local support = require("support")

local EVALUATION_SCRIPT = [[
local af = require("affetto")
af.configure({ jobs = 2, cache = false })
io.write(af.evaluate(arg[1], arg[2], { folds = 2 }):format("csv"))]]

describe("installed outside the checkout #slow", function()
  local directory, recipe, expected, config

  --- Both the command and a stock interpreter must give the checkout's scores.
  local function assert_same_scores(prefix)
    local paths = ("LUA_PATH='%s/share/lua/5.4/?.lua;%s/share/lua/5.4/?/init.lua;;' LUA_CPATH='%s/lib/lua/5.4/?.so;;'"):format(
      prefix,
      prefix,
      prefix
    )
    local command =
      "cd / && %s/bin/affetto evaluate %s --recipe %s --folds 2 --jobs 2 --no-cache --format csv"
    assert.equal(expected, shell.read_output(command:format(prefix, support.get_corpus(), recipe)))
    local script = "cd / && %s lua5.4 %s %s %s"
    assert.equal(
      expected,
      shell.read_output(
        script:format(
          paths,
          support.write_file("job.lua", EVALUATION_SCRIPT),
          recipe,
          support.get_corpus()
        )
      )
    )
  end

  --- Checks `predict`, `index` and `listen`, `help`'s annotations, the Jupyter module and all of lua/.
  local function assert_complete(prefix)
    local program = prefix .. "/bin/affetto"
    local predict_arguments = { "predict", support.get_track(1), "--format=csv", "--no-cache" }
    local predicted =
      shell.read_output(("cd / && %s %s"):format(program, shell.quote(predict_arguments)))
    assert.matches("^file,arousal,valence,", predicted)
    assert.equal(support.run_affetto(predict_arguments).stdout, predicted)
    assert.is_true(
      shell.run({ "test", "-s", prefix .. "/lib/lua/5.4/affetto/libav.so" }).status == 0,
      "libav.so is not installed"
    )
    local library = support.make_directory() .. "/library.sqlite"
    local found = shell.read_output(
      ("cd / && %s index %s --no-cache --library %s >/dev/null && %s search --library %s --format csv"):format(
        program,
        support.get_track(1),
        library,
        program,
        library
      )
    )
    assert.matches(support.get_track(1), found, 1, true)
    local lines = shell.read_output(("cd / && %s listen <%s"):format(program, support.get_track(1)))
    assert.matches('"valence":%-?%d', lines)
    local repl_input = support.write_file(
      "typed",
      '?af.array.zeros(1):dot\n#require("affetto.jupyter").sign("key", { "a", "b", "c", "d" })\n'
    )
    assert.matches(
      "[Mm]atrix product.*\n64\n$",
      shell.read_output(("cd / && %s <%s"):format(program, repl_input))
    )
    shell.read_output({ "diff", "-r", "lua/affetto", prefix .. "/share/lua/5.4/affetto" })
  end

  local function run_luarocks(tree, arguments)
    local command = "cd %s && LUAROCKS_CONFIG=%s luarocks --lua-version 5.4 --tree %s/%s %s"
    shell.read_output(command:format(directory, config, directory, tree, arguments))
  end

  setup(function()
    directory = support.make_directory()
    recipe = support.write_file("small.lua", support.SMALL_RECIPE)
    expected = support.run_affetto({
      "evaluate",
      support.get_corpus(),
      "--recipe",
      recipe,
      "--folds=2",
      "--format=csv",
    }).stdout
    -- Debian's copies of the Lua dependencies stand in for a rocks server.
    config = support.write_file(
      "config.lua",
      [[
      rocks_servers = {}
      rocks_provided = { argparse = "0.7.1-1", dkjson = "2.6-1", luafilesystem = "1.8.0-1" }]]
    )
    shell.read_output(
      ([[
      mkdir %s/checkout && cp -r Makefile libraries.mk LICENSE csrc docs lua rockspec scripts %s/checkout && cd %s/checkout &&
      git init -q && git add . && git -c user.name=test -c user.email=test@example.org commit -qm test &&
      make -s rock && mv build/*.src.rock build/*.rockspec ..]]):format(
        directory,
        directory,
        directory
      )
    )
    run_luarocks("from-git", "install affetto-*.rockspec")
    shell.read_output({ "rm", "-rf", directory .. "/checkout" })
  end)

  it("works from a git URL", function()
    assert_same_scores(directory .. "/from-git")
    assert_complete(directory .. "/from-git")
  end)

  it("works from a source rock, and from the binary rock packed from it", function()
    run_luarocks("from-rock", "install affetto-*.src.rock")
    assert_same_scores(directory .. "/from-rock")
    run_luarocks("from-rock", "pack affetto")
    shell.read_output({ "rm", "-rf", directory .. "/from-rock" })
    run_luarocks("from-binary", "install affetto-*.linux-*.rock")
    assert_same_scores(directory .. "/from-binary")
    assert_complete(directory .. "/from-binary")
  end)

  it("works from make install", function()
    shell.read_output({ "make", "-s", "install", "PREFIX=" .. directory .. "/prefix" })
    assert_same_scores(directory .. "/prefix")
    assert_complete(directory .. "/prefix")
  end)
end)
