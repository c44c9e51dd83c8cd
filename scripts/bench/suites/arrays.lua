--- Array operations, on synthetic data.
local fixtures = require("bench.fixtures")
local lower_bounds = require("bench.lower_bounds")

---@param name string
---@param work fun(x: affetto.Array, inputs: table): number
---@param count_operations (fun(rows: integer, cols: integer): integer)?
---@return bench.Job
local function make_job(name, work, count_operations)
  return {
    name = name,
    prepare = function(inputs)
      return function()
        return work(inputs.x, inputs)
      end
    end,
    time_lower_bound = count_operations and function(inputs)
      return lower_bounds.time_products(count_operations(inputs.x:shape()), "float64")
    end,
  }
end

---@type bench.Suite
return {
  make_inputs = function(size)
    local x, other = fixtures.draw_normal(400 * size, 200, 1), fixtures.draw_normal(200, 200, 2)
    local order = (fixtures.draw_normal(#x, 1, 3):flatten():abs() * 1e6):floor() % #x + 1
    return { label = #x .. " x 200", x = x, other = other, order = order }
  end,
  jobs = {
    make_job("arithmetic", function(x)
      return ((x * 2 + x[1]) / 3):exp():mean(1):sum()
    end),
    make_job("reductions", function(x)
      return x:std(1):sum() + x:max(2):sum() + x:mean()
    end),
    make_job("rearranging", function(x, inputs)
      return x:take(inputs.order):transpose()[7][7]
    end),
    make_job("product", function(x, inputs)
      return x:dot(inputs.other)[7][7]
    end, function(rows, cols)
      return rows * cols * cols
    end),
    make_job("product_with_itself", function(x)
      return x:gram()[7][7]
    end, function(rows, cols)
      return rows * cols * (cols + 1) // 2
    end),
    make_job("eigenvectors", function(x)
      local subset = x:slice({ 1, #x // 4 })
      return (subset:transpose():gram():eigen()):max()
    end),
  },
}
