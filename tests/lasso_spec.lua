local af = require("affetto")
local support = require("support")

local assert_close = support.assert_close

local function normalise_rows(m)
  return m / (m ^ 2):sum(2):sqrt():transpose()
end

local function compute_rbf_kernel(a, b, gamma)
  local squares = (a ^ 2):sum(2):transpose() + (b ^ 2):sum(2) - 2 * a:dot(b:transpose())
  return (squares * (-gamma / a:cols())):exp()
end

local function encode(coder, settings, x)
  settings.scaling = "none"
  return af.sparse[coder](settings):fit(x):apply(x):copy("float64")
end

--- The KKT conditions: |residual| equals the penalty at nonzero codes, and never exceeds it.
local function assert_optimal(codes, similarities, gram, settings)
  local residual, penalty = similarities - codes:dot(gram), settings.penalty
  local signs = codes:greater(0) - codes:less(0)
  local tolerance = 0.002 * penalty + 3e-5 * similarities:abs():max()
  assert_close(signs * penalty, residual * signs:abs(), tolerance)
  assert.is_true((settings.nonnegative and residual or residual:abs()):max() <= penalty + tolerance)
  assert.is_true(signs:abs():sum() > 0 and (not settings.nonnegative or codes:min() == 0))
end

local function compute_objective(x, model)
  local codes = model:apply(x)
  return (((x - codes:dot(model:state().dictionary)) ^ 2):sum() / 2 + 0.1 * codes:abs():sum()) / #x
end

describe("the lasso", function()
  it("meets the KKT conditions with correlated, overcomplete or dependent atoms", function()
    for seed, case in ipairs({
      { 12, 30, 0 },
      { 40, 10, 0 },
      { 33, 50, 5 },
      { 1, 4, 0 },
      { 90, 60, 1 },
    }) do
      local size, dims, common_offset = table.unpack(case)
      local atoms = normalise_rows(support.make_normal(size, dims, seed) + common_offset)
      local dictionary = af.array.stack({ atoms, atoms[1], atoms[1] * 0 })
      local unrelated = support.make_normal(150, dims, seed + 10)
      local drifting = unrelated * 0.2
        + unrelated[1] * (af.array.range(1, 150) / 20):sin():transpose()
      local x = af.array.stack({ unrelated, drifting, unrelated[1] * 0 })
      for _, penalty in ipairs({ 0.003, 0.1, 1 }) do
        for _, nonnegative in ipairs({ false, true }) do
          local settings = { dictionary = dictionary, penalty = penalty, nonnegative = nonnegative }
          local transposed = dictionary:transpose()
          assert_optimal(
            encode("lasso", settings, x),
            x:dot(transposed),
            dictionary:dot(transposed),
            settings
          )
        end
      end
    end
  end)

  it("meets the KKT conditions as the codes change between sparse and dense", function()
    -- The densest codes of these cases select ADMM, then coordinate descent, and then each of them
    -- on atoms so correlated that it reaches its iteration limit.
    for seed, case in ipairs({
      { size = 90, dims = 150, common_offset = 0, penalty = 0.02, min_nonzeros = 40 },
      { size = 500, dims = 300, common_offset = 0, penalty = 0.8, min_nonzeros = 100 },
      { size = 100, dims = 60, common_offset = 3, penalty = 0.001, min_nonzeros = 40 },
      { size = 260, dims = 75, common_offset = 1, penalty = 0.003, min_nonzeros = 65 },
    }) do
      local atoms =
        normalise_rows(support.make_normal(case.size, case.dims, seed) + case.common_offset)
      local dictionary = af.array.stack({ atoms, atoms[1], atoms[1] * 0 })
      local rows, transposed = support.make_normal(50, case.dims, seed + 10), dictionary:transpose()
      local x = af.array.stack({ rows[1] * 0, rows, rows * case.penalty / 3, rows * -1 })
      for _, nonnegative in ipairs({ false, true }) do
        local settings =
          { dictionary = dictionary, penalty = case.penalty, nonnegative = nonnegative }
        local codes = encode("lasso", settings, x)
        assert_optimal(codes, x:dot(transposed), dictionary:dot(transposed), settings)
        assert.is_true(nonnegative or codes:abs():greater(0):sum(2):max() >= case.min_nonzeros)
      end
    end
  end)

  it("is soft thresholding on an orthonormal dictionary", function()
    local identity = af.array({ { 1, 0, 0 }, { 0, 1, 0 }, { 0, 0, 1 } })
    assert_close(
      { { 2, 0, -0.5 } },
      encode("lasso", { dictionary = identity }, af.array({ { 3, 0.7, -1.5 } })),
      1e-5
    )
  end)

  describe("learning", function()
    local true_dictionary = normalise_rows(support.make_normal(24, 16, 1))
    local is_used = af.array.random(4000, 24, { seed = 2 }):less(0.1)
    local x = (support.make_normal(4000, 24, 3) * is_used):dot(true_dictionary)
      + support.make_normal(4000, 16, 4) * 0.01
    local settings = { size = 24, penalty = 0.1, epochs = 25, batch = 128, scaling = "none" }
    local model
    setup(function()
      model = af.sparse.lasso(settings):fit(x)
    end)

    it("recovers the dictionary that generated the data", function()
      local matches = true_dictionary:dot(model:state().dictionary:transpose()):abs():max(2)
      assert.is_true(matches:greater(0.99):sum() >= 22)
    end)

    it("reports the objective value of its codes", function()
      assert_close(compute_objective(x, model), model:state().losses[25], 0.002)
    end)

    it("reaches the same objective as the kernel lasso with a linear kernel", function()
      local kernel = {
        size = 24,
        penalty = 0.1,
        epochs = 25,
        batch = 128,
        scaling = "none",
        kernel = "linear",
        rate = 0.02,
      }
      assert_close(
        1,
        compute_objective(x, af.sparse.kernel_lasso(kernel):fit(x)) / compute_objective(x, model),
        0.04
      )
    end)
  end)
end)

describe("the kernel lasso", function()
  local x, dictionary = support.make_normal(200, 6, 1), support.make_normal(15, 6, 2)

  it("gives the plain lasso's codes under a linear kernel", function()
    local plain = encode("lasso", { dictionary = dictionary, penalty = 0.3 }, x)
    assert_close(
      plain,
      encode("kernel_lasso", { dictionary = dictionary, penalty = 0.3, kernel = "linear" }, x),
      1e-6
    )
  end)

  it("meets the KKT conditions in the RBF kernel's feature space", function()
    local settings = { dictionary = dictionary, penalty = 0.02, gamma = 0.7 }
    local codes = encode("kernel_lasso", settings, x)
    assert_optimal(
      codes,
      compute_rbf_kernel(x, dictionary, 0.7),
      compute_rbf_kernel(dictionary, dictionary, 0.7),
      settings
    )
  end)

  it("converges to a stationary point of the objective", function()
    local function compute_max_gradient(epochs)
      local settings =
        { size = 4, penalty = 0.02, epochs = epochs, batch = 200, rate = 0.01, scaling = "none" }
      local model = af.sparse.kernel_lasso(settings):fit(x)
      local atoms, codes = model:state().dictionary:copy("float64"), model:apply(x):copy("float64")
      local function compute_loss()
        return (
          codes:dot(compute_rbf_kernel(atoms, atoms, 1)) * codes / 2
          - codes * compute_rbf_kernel(x, atoms, 1)
        ):sum() / #x
      end
      local flat = atoms:flatten()
      local max_gradient = 0
      for index, value in pairs(flat) do
        local before = compute_loss()
        flat[index] = value + 1e-6
        max_gradient = math.max(max_gradient, math.abs(compute_loss() - before) / 1e-6)
        flat[index] = value
      end
      return max_gradient
    end
    assert.is_true(compute_max_gradient(1500) < compute_max_gradient(1) / 100)
  end)
end)
