"""Compiles the kernels: every module in a `kernels` package, written in Cython's pure Python mode."""

import gc
import multiprocessing
import os
import platform
import re
from pathlib import Path

from Cython.Build import cythonize
from setuptools import Extension, setup
from setuptools.command.build_ext import build_ext

IS_CHECKED = os.environ.get("NLPCLI_CHECKED") == "1"
GENERATED = Path("build/cython-checked" if IS_CHECKED else "build/cython")
# One copy of the memoryview runtime, instead of one in each kernel, halves the build time.
RUNTIME = "nlpcli._cython_runtime"
SIMD_MARKER = "# nlpcli: simd"
INLINE_IMPORT = re.compile(r"^from (nlpcli\.numeric\.inline\.\w+) import (?:\([^)]*\)|.*)", re.MULTILINE)

FLAGS = [
    "-O1" if IS_CHECKED else "-O2",
    "-g0",
    "-w",
    "-fno-math-errno",
    # These only save compilation time: processors reorder instructions themselves.
    "-fno-schedule-insns2",
    "--param=ggc-min-heapsize=524288",
    # Most of the generated C is set-up and argument handling. Optimizing and inlining it takes the time.
    "-DCYTHON_SMALL_CODE=__attribute__((optimize(0)))",
]
# Sums only vectorize when they may be reordered. -ffast-math would also break infinities.
SIMD_FLAGS = ["-O3"] * (not IS_CHECKED) + ["-fassociative-math", "-fno-signed-zeros", "-fno-trapping-math"]
# Other kernels whose loops need -O3: counting lines is only vectorized there.
O3_KERNELS = ("scanning",)
AVX2_FLAGS = ["-mavx2", "-mfma"]
# On x86-64 the baseline build of a SIMD kernel serves only processors from before 2013.
FALLBACK_FLAGS = ["-O1", "-ftree-vectorize"] * (not IS_CHECKED)
# The helpers that Cython would inline at each use of a memoryview or an argument.
GLUE = re.compile(
    r"^static CYTHON_INLINE (?=.*(_MEMVIEW|_MemoryviewSlice_\w+|_ParseKeywords|_FastCallDict)\()", re.M
)
DIRECTIVES = {
    "language_level": 3,
    "boundscheck": IS_CHECKED,
    "initializedcheck": IS_CHECKED,
    "wraparound": False,
    "cdivision": True,
    "auto_pickle": False,
    "binding": False,
    "show_performance_hints": not IS_CHECKED,
}


class BuildKernels(build_ext):
    def copy_extensions_to_source(self) -> None:
        # Otherwise the kernels in place stay whenever they are newer, though they may be the other build's.
        for extension in self.extensions:
            Path(self.get_ext_filename(extension.name)).unlink(missing_ok=True)
        super().copy_extensions_to_source()


def write_if_changed(path: Path, text: str) -> str:
    """Write `text` to `path`, keeping the modification time of an equal file, and return the path."""
    if not path.exists() or path.read_text(encoding="utf-8") != text:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text, encoding="utf-8")
    return str(path)


def expand_inline_imports(path: Path) -> str:
    """Return the source at `path`, with the text of each `numeric.inline` module in place of its import.

    The C compiler can then inline the shared functions, which it cannot do across extension modules.
    """
    return INLINE_IMPORT.sub(
        lambda match: expand_inline_imports(Path(*match[1].split(".")).with_suffix(".py")),
        path.read_text(encoding="utf-8"),
    )


def create_extension(path: Path) -> Extension:
    """Return the extension module for the kernel at `path`."""
    text = expand_inline_imports(path)
    name = ".".join(path.with_suffix("").parts)
    flags = FLAGS + SIMD_FLAGS * text.startswith(SIMD_MARKER)
    if path.stem in O3_KERNELS and not IS_CHECKED:
        flags.append("-O3")
    return Extension(name, [write_if_changed(GENERATED / path, text)], extra_compile_args=flags)


def create_avx2_variant(kernel: Extension) -> Extension:
    """Return the AVX2 build of the translated `kernel`: the same C, under another module name."""
    source = Path(kernel.sources[0])
    text = f'#define PyInit_{source.stem} PyInit_{source.stem}_avx2\n#include "{source.name}"\n'
    return Extension(
        f"{kernel.name}_avx2",
        [write_if_changed(source.with_stem(f"{source.stem}_avx2"), text)],
        depends=kernel.sources,
        extra_compile_args=kernel.extra_compile_args + AVX2_FLAGS,
    )


def create_extensions(paths: list[Path]) -> list[Extension]:
    """Return a module for each kernel in `paths`, and on x86-64 an AVX2 variant of each SIMD one."""
    kernels = list(map(create_extension, paths))
    runtime = Extension(RUNTIME, [str(GENERATED / "_cython_runtime.c")], extra_compile_args=FLAGS)
    # Cython spends a fifth of its time in the garbage collector. Forked workers inherit the threshold.
    gc.set_threshold(200_000, 100, 100)
    multiprocessing.set_start_method("fork", force=True)
    modules = cythonize(
        [runtime, *kernels],
        nthreads=os.process_cpu_count() or 0,
        shared_utility_qualified_name=RUNTIME,
        compiler_directives=DIRECTIVES,
    )
    variants = []
    for module in modules:
        source = Path(module.sources[0])
        write_if_changed(
            source, GLUE.sub("static __attribute__((noinline)) ", source.read_text(encoding="utf-8"))
        )
        if SIMD_FLAGS[-1] in module.extra_compile_args and platform.machine() == "x86_64":
            variants.append(create_avx2_variant(module))
            module.extra_compile_args = module.extra_compile_args + FALLBACK_FLAGS
    return modules + variants


if __name__ == "__main__":
    setup(
        ext_modules=create_extensions(sorted(Path("nlpcli").glob("*/kernels/[!_]*.py"))),
        cmdclass={"build_ext": BuildKernels},
        options={
            "build": {"build_base": "build/checked" if IS_CHECKED else "build"},
            "build_ext": {"parallel": os.process_cpu_count()},
        },
    )
