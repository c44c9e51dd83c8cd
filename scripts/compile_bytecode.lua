--- Precompiles Lua modules, and argparse, for `make`: compile_bytecode.lua OUTPUT_DIRECTORY FILE...
local bytecode = require("affetto.cli.bytecode")
local files = require("affetto.io.files")

local output_directory = arg[1]
files.make_directory(output_directory)
bytecode.compile_file(assert(package.searchpath("argparse", package.path)), output_directory)
for index = 2, #arg do
  bytecode.compile_file(arg[index], output_directory)
end
