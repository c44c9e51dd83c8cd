"""jupyter_kernel_test's suite, with every optional part."""

import unittest

import jupyter_kernel_test


class Conformance(jupyter_kernel_test.KernelTests):
    kernel_name = "affetto"
    language_name = "lua"
    file_extension = ".lua"

    code_hello_world = 'print("hello, world")'
    code_stderr = 'io.stderr:write("careful");'
    code_generate_error = 'error("no")'
    code_page_something = "?af.sparse.lasso"
    code_inspect_sample = "af.sparse.lasso"
    code_clear_output = "clear()"
    code_history_pattern = "6 *7*"
    supported_history_operations = ("tail", "range", "search")

    completion_samples = (
        {"text": "af.sparse.k", "matches": {"kernel_lasso", "kmeans"}},
        {"text": "af.sparse.lasso({ pen", "matches": {"penalty"}},
    )
    complete_code_samples = ("1", "x = 1\nx + 1", "function f() end", "")
    incomplete_code_samples = ("x = {", "for i = 1, 2 do", "1 +", "[[long")
    invalid_code_samples = ("x = = 1", "end", "'open")
    code_execute_result = (
        {"code": "6 * 7", "result": "42"},
        {"code": "af.array({ { 1, 2 } })", "mime": "text/html"},
    )
    code_display_data = (
        {"code": "display(plot({ 1, 3, 2 }))", "mime": "image/svg+xml"},
        {"code": "display(play(af.array.zeros(8000), 8000))", "mime": "text/html"},
    )


if __name__ == "__main__":
    unittest.main()
