"""The packages on trial, and which of their tests run."""

from dataclasses import dataclass, field


@dataclass(frozen=True)
class Package:
    name: str
    folder: str  # what it is imported as
    tests: tuple[str, ...] = ()  # files or functions, from the folder that holds the package
    keywords: str = ""  # pytest's `-k`
    simulated: tuple[str, ...] = ()  # tests of CUDA kernels, for Numba's simulator
    tests_in_sdist: bool = False
    wrappers: dict[str, str] = field(default_factory=dict)

    @property
    def pytest_arguments(self) -> list[str]:
        return [*self.tests, *(["-k", self.keywords] if self.keywords else [])]


def _tests(folder: str, names: str) -> tuple[str, ...]:
    return tuple(f"{folder}/test_{name}.py" for name in names.split())


def _cases(parent: str, names: str) -> tuple[str, ...]:
    return tuple(f"{parent}::test_{name}" for name in names.split())


_SIMPLEX = "quantecon/optimize/tests/test_linprog_simplex.py"
_SPARSE = "sparse/numba_backend/tests"
# Compiling takes nearly all of the time, so these are the tests that reach a changed kernel.
PACKAGES = (
    Package(
        "quantecon",
        "quantecon",
        (
            *_tests("quantecon/game_theory/tests", "lemke_howson repeated_game vertex_enumeration"),
            *_tests("quantecon/markov/tests", "gth_solve"),
            *_cases(f"{_SIMPLEX}::TestLinprogSimplexScipy", "nontrivial_problem"),
        ),
    ),
    Package(
        "sparse",
        "sparse",
        (
            *_cases(f"{_SPARSE}/test_compressed.py", "reshape slicing advanced_indexing"),
            *_cases(f"{_SPARSE}/test_dot.py", "small_values"),
        ),
    ),
    Package(
        "stumpy",
        "stumpy",
        _tests("tests", "core"),
        "p_norm or mass_absolute or incremental",
        simulated=(
            *_cases("tests/test_core.py", "gpu_searchsorted"),
            *_cases("tests/test_gpu_aamp.py", "gpu_aamp_A_B_join_KNN"),
            *_cases("tests/test_gpu_stump.py", "gpu_stump_A_B_join_KNN gpu_stump_self_join_KNN"),
        ),
        tests_in_sdist=True,
    ),
    Package("umap-learn", "umap"),
    Package("librosa", "librosa"),
    Package("fbpic", "fbpic", wrappers={"compile_cupy": "cuda.jit"}),
)
