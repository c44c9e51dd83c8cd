std = "lua54"
max_line_length = false -- StyLua sets the width of code.
-- luacheck does not count closing a variable as using it.
ignore = { "211/_.*", "212/self" }
-- The affetto program gives scripts the library as a global.
files["tests/run.lua"] = { read_globals = { "af" }, globals = { "arg" } }
files["tests"] = { std = "+busted" }
files["**/*.d.lua"] = { ignore = { "212", "241" } }
files["rockspec"] = { std = "+rockspec" }
