"""The import order and the docstrings that docs/architecture.md describes."""

import ast
import re
from collections import defaultdict
from functools import cache
from graphlib import TopologicalSorter

import pytest

from tests.running import ROOT

JOB_PACKAGES = (
    "attention classify corpus embeddings langid lm neural parsing retrieval tagging topics "
    "translation vectors"
)
# A package or a top-level module may import from the layers below its own.
LAYERS = [
    "__main__",
    "cli",
    "__init__",
    "api",
    "merging",
    JOB_PACKAGES,
    "metrics plots",
    "text",
    "transformer",
    "store",
    "records",
    "execution numeric",
    "arguments cgroups limits progress registry temporary_files",
    "errors",
]
LAYER_INDICES = {name: index for index, layer in enumerate(LAYERS) for name in layer.split()}


@cache
def parse_modules(package):
    """Return the syntax tree of each module in `package`, by its path relative to nlpcli/."""
    root = ROOT / "nlpcli"
    paths = [*root.glob(f"{package}.py"), *root.glob(f"{package}/**/*.py")]
    return {path.relative_to(root).as_posix(): ast.parse(path.read_text()) for path in sorted(paths)}


@cache
def find_imports(package):
    """Map each package or library that `package` imports, lazily or not, to the importing modules."""
    importers = defaultdict(set)
    for path, tree in parse_modules(package).items():
        for node in ast.walk(tree):
            if isinstance(node, ast.Import | ast.ImportFrom):
                prefix = f"{node.module}." if isinstance(node, ast.ImportFrom) else ""
                for alias in node.names:
                    name = re.sub(r"^(cython\.cimports\.)?nlpcli\.", "", prefix + alias.name)
                    is_internal = name != prefix + alias.name
                    importers[("" if is_internal else "external:") + name.partition(".")[0]].add(path)
    return importers


def test_every_package_and_module_has_a_layer():
    root = ROOT / "nlpcli"
    names = {path.stem for path in root.glob("*.py")} | {path.parent.name for path in root.glob("*/*.py")}
    assert names == set(LAYER_INDICES)


@pytest.mark.parametrize("package", LAYER_INDICES)
def test_imports_point_down(package):
    upward_imports = {
        name: paths
        for name, paths in find_imports(package).items()
        if LAYER_INDICES.get(name, len(LAYERS)) < LAYER_INDICES[package]
    }
    assert upward_imports == {}


def test_packages_have_no_import_cycle():
    dependencies = {package: find_imports(package).keys() - {package} for package in LAYER_INDICES}
    assert set(LAYER_INDICES) <= set(TopologicalSorter(dependencies).static_order())


@pytest.mark.parametrize(("library", "expected"), [("click", {"cli"}), ("torch", {"neural"})])
def test_one_package_imports_the_library(library, expected):
    assert {
        package for package in LAYER_INDICES if f"external:{library}" in find_imports(package)
    } == expected


def test_the_docs_list_the_dependencies_between_job_packages():
    jobs = set(JOB_PACKAGES.split())
    page = (ROOT / "docs" / "architecture.md").read_text()
    rows = re.findall(r"(?m)^\| `(\w+)` \|[^|]*\|([^|]*)\|$", page)
    documented = {name: set(re.findall(r"`(\w+)`", cell)) for name, cell in rows if name in jobs}
    assert documented == {name: (find_imports(name).keys() & jobs) - {name} for name in jobs}


def iterate_public_functions(tree):
    """Yield each public function and method of the module `tree`."""
    for node in tree.body:
        is_public_class = isinstance(node, ast.ClassDef) and not node.name.startswith("_")
        for member in node.body if is_public_class else [node]:
            if isinstance(member, ast.FunctionDef) and not member.name.startswith("_"):
                yield member, is_public_class


@cache
def find_documented_methods():
    """Return the names of the methods that some class documents. An override inherits that docstring."""
    return {
        function.name
        for package in LAYER_INDICES
        for tree in parse_modules(package).values()
        for function, is_method in iterate_public_functions(tree)
        if is_method and ast.get_docstring(function)
    }


@pytest.mark.parametrize("package", LAYER_INDICES)
def test_public_functions_have_docstrings_that_name_their_parameters(package):
    problems = []
    for path, tree in parse_modules(package).items():
        for function, is_method in iterate_public_functions(tree):
            decorators = " ".join(map(ast.unparse, function.decorator_list))
            docstring = ast.get_docstring(function)
            # A command's docstring is its --help, which lists the options.
            if re.search(r"overload|property|setter|define_command|click\.group", decorators):
                continue
            if docstring is None:
                is_override = is_method and (package == "cli" or function.name in find_documented_methods())
                problems += [] if is_override else [f"{path}: {function.name} has no docstring"]
                continue
            parameters = [node.arg for node in ast.walk(function.args) if isinstance(node, ast.arg)]
            problems += [
                f"{path}: {function.name} does not name {name}"
                for name in parameters
                if name not in ("self", "cls", "_") and not re.search(rf"\b{name}\b", docstring)
            ]
    assert not problems, "\n".join(problems)
