import numba

from pointpost.model.self_contained import SelfContained


def test_no_callee_is_left_for_another_build_to_replace():
    @numba.njit
    def fibonacci(n):
        return n if n < 2 else fibonacci(n - 1) + fibonacci(n - 2)

    def compiled(**options):
        return numba.cfunc("int64(int64)", **options)(lambda n: fibonacci(n))

    def weak(function):
        return [line for line in function.inspect_llvm().splitlines() if "define linkonce" in line]

    contained = compiled(pipeline_class=SelfContained)
    assert weak(compiled()) and not weak(contained)
    assert contained.ctypes(10) == 55
