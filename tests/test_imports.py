"""Imports run one way between the packages, and starting up loads nothing heavy."""

import ast
import subprocess
import sys
from importlib.util import resolve_name
from pathlib import Path

import confide

SOURCE = Path(confide.__file__).parent
LAYERS = ["support", "metrics", "tables", "trees", "ensembles", "models", "report", "experiments", "cli"]


def imported_names(code, package):
    """All that a module imports, also inside functions and for type checking alone."""
    for node in ast.walk(ast.parse(code)):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            module = resolve_name("." * node.level + (node.module or ""), package)
            yield from (f"{module}.{alias.name}" for alias in node.names)


def upward_imports(code, package):
    """Imports from a later layer, or of the top-level names, which may live in any layer."""
    allowed = LAYERS[: LAYERS.index(package.split(".")[1]) + 1]
    own = [name for name in imported_names(code, package) if name.partition(".")[0] == "confide"]
    return [name for name in own if f"{name}.".split(".")[1] not in allowed]


def test_a_package_imports_only_those_before_it():
    assert {path.parent.name for path in SOURCE.glob("*/__init__.py")} == set(LAYERS)
    faults = {}
    for path in SOURCE.glob("*/**/*.py"):
        package = ".".join(path.parent.relative_to(SOURCE.parent).parts)
        if names := upward_imports(path.read_text("utf-8"), package):
            faults[str(path.relative_to(SOURCE))] = names
    assert faults == {}


def test_every_spelling_of_an_upward_import_is_found():
    code = "import confide.cli; from ..models import file\ndef f(): from confide import load, metrics"
    assert upward_imports(code, "confide.trees") == ["confide.cli", "confide.models.file", "confide.load"]


def test_importing_confide_and_asking_for_help_load_no_heavy_library():
    code = """if True:
        import sys
        import confide
        from confide.cli import COMMANDS, main

        for command in [[], *([name] for name in COMMANDS)]:
            main([*command, "--help"], standalone_mode=False)
        print({"matplotlib", "numba", "pandas", "pyarrow", "scipy", "sklearn"} & set(sys.modules))
    """
    printed = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert printed.returncode == 0, printed.stderr
    assert "Usage:" in printed.stdout and printed.stdout.splitlines()[-1] == "set()"
