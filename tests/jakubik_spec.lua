local files = require("affetto.io.files")
local shell = require("shell")
local support = require("support")

describe("the sparse coding paper's script #slow", function()
  it("writes its tables and figures, and reuses saved codes on a rerun", function()
    local output_directory = support.make_directory()
    local function run_script(...)
      local result = support.run_affetto({
        "run",
        "scripts/jakubik2016.lua",
        support.get_corpus(),
        "--out",
        output_directory,
        "--samples=400",
        ...,
      })
      assert.same({ 0, "" }, { result.status, result.stderr })
      return result.stdout
    end
    assert.equal(run_script(), support.read_file(output_directory .. "/report.txt"))
    for _, name in ipairs({
      "table1.svg",
      "figure2.png",
      "figure3.pdf",
      "figure3_rbm.png",
      "scales.csv",
      "scales.md",
      "report.html",
    }) do
      assert.equal("file", files.get_type(output_directory .. "/" .. name))
    end
    local first_table = support.read_file(output_directory .. "/table1.csv")
    local listing = shell.read_output({ "ls", "-i", output_directory .. "/work" })
    assert.matches("^emotion,kmeans,lasso,kernel_lasso,autoencoder,rbm\narousal,", first_table)
    run_script("--only=table")
    assert.same({ first_table, listing }, {
      support.read_file(output_directory .. "/table1.csv"),
      shell.read_output({ "ls", "-i", output_directory .. "/work" }),
    })
  end)

  it("selects among each coder's own candidates, with the cache on", function()
    local script = support.write_file(
      "select.lua",
      [[
      package.path = "scripts/?.lua;" .. package.path
      local context = require("jakubik.context").new(arg[1], arg[2], 400)
      local informative = context.dataset.values
      local noise = af.array.random(#informative, informative:cols(), { seed = 1 })
      for _, candidates in ipairs({ { informative, noise }, { noise, informative } }) do
        io.stderr:write(tostring(context:evaluate(candidates).scores.mean.r > 0.8), " ")
      end]]
    )
    local result =
      support.run_affetto({ "run", script, support.get_corpus(), support.make_directory() })
    assert.equal("true true ", result.stderr)
  end)
end)
