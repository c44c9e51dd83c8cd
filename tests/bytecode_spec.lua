local bytecode = require("affetto.cli.bytecode")
local files = require("affetto.io.files")
local support = require("support")

describe("precompiled modules", function()
  local SOURCE = "local path = select(2, ...)\nreturn function()\n  error(path)\nend\n"
  local original_path, search_module, source_path

  before_each(function()
    local bytecode_directory = support.make_directory()
    bytecode.compile_file(support.write_file("original.lua", SOURCE), bytecode_directory)
    search_module = bytecode.make_searcher(bytecode_directory)
    -- The length of this path takes two bytes in a binary chunk.
    local source_directory = support.make_directory() .. "/" .. ("d"):rep(150)
    files.make_directory(source_directory)
    source_path = source_directory .. "/installed.lua"
    original_path, package.path = package.path, source_directory .. "/?.lua;" .. package.path
  end)

  after_each(function()
    package.path = original_path
  end)

  it("report the path and lines of their installed source", function()
    files.write(source_path, SOURCE)
    local loader, loader_data = search_module("installed")
    local raise_path = assert(loader)("installed", loader_data)
    assert.equal("@" .. source_path, debug.getinfo(raise_path, "S").source)
    support.assert_raises(raise_path, "installed.lua:3: " .. source_path)
  end)

  it("are not used once the source is edited or removed", function()
    files.write(source_path, (SOURCE:gsub("error", "print")))
    assert.is_nil(search_module("installed"))
    os.remove(source_path)
    assert.is_nil(search_module("installed"))
  end)
end)
