"""The import graphs of the crates, of their modules at every depth, and of the Python package are acyclic."""

import re
from collections import defaultdict
from graphlib import CycleError, TopologicalSorter

import pytest
from support import ROOT

CRATES = ["core", "io", "report", "analysis", "cli", "python"]
COMMENT_OR_LITERAL = re.compile(r"""//.*|r#"(?s:.*?)"#|"(?:[^"\\]|\\(?s:.))*"|'(?:[^'\\]|\\.)'""")
USE_DECLARATION = re.compile(r"\buse ([^;]*);")
QUALIFIED_PATH = re.compile(r"(?<![\w$:])\w+(?:::\w+)+")


def expand_use_tree(tree):
    """Returns the paths of a `use` tree: `a::{b, c::d}` gives `a::b` and `a::c::d`."""
    while group := re.search(r"([\w:]*)\{([^{}]*)\}", tree):
        paths = ",".join(group[1] + member.strip() for member in group[2].split(",") if member.strip())
        tree = tree[: group.start()] + paths + tree[group.end() :]
    return [path.strip().replace("::self", "") for path in tree.split(",") if path.strip()]


def read_modules(source_directory):
    """Maps each module's path, as a tuple, to its code without tests, comments and literals."""
    modules = {}
    for path in source_directory.rglob("*.rs"):
        parts = path.relative_to(source_directory).with_suffix("").parts
        code = re.split(r"#\[cfg\(test\)\]\s*mod \w+ \{", path.read_text())[0]
        if parts[-1] != "tests":
            is_directory_root = parts[-1] in ("lib", "main", "mod")
            modules[parts[:-1] if is_directory_root else parts] = COMMENT_OR_LITERAL.sub("", code)
    return modules


def build_import_graph(source_directory):
    """Maps each module to the siblings that it or its descendants import. Re-exports are followed."""
    modules = read_modules(source_directory)
    bindings = defaultdict(dict)
    for module, code in modules.items():
        for tree in USE_DECLARATION.findall(code):
            for path in expand_use_tree(tree):
                bindings[module][re.split(r"::| as ", path)[-1]] = path.split(" as ")[0].split("::")

    def resolve_path(module, segments):
        """Returns the last module of this crate that `segments` lead to, starting in `module`."""
        segment, *remaining = segments or [None]
        if segment in ("crate", "super", "self"):
            return resolve_path({"crate": (), "super": module[:-1], "self": module}[segment], remaining)
        if (*module, segment) in modules:
            return resolve_path((*module, segment), remaining)
        target = bindings[module].get(segment)
        if target and segment not in ("*", target[0]):
            return resolve_path(module, [*target, *remaining])
        return module

    graph = defaultdict(set)
    for module, code in modules.items():
        inline_paths = [path.split("::") for path in QUALIFIED_PATH.findall(USE_DECLARATION.sub("", code))]
        for segments in [*bindings[module].values(), *inline_paths]:
            imported = resolve_path(module, segments)
            depths = range(1, min(len(module), len(imported)) + 1)
            if depth := next((depth for depth in depths if module[:depth] != imported[:depth]), None):
                graph["::".join(module[:depth])].add("::".join(imported[:depth]))
    return graph


def find_cycle(graph):
    try:
        TopologicalSorter(graph).prepare()
    except CycleError as error:
        return error.args[1]
    return None


@pytest.mark.parametrize("crate", CRATES)
def test_module_imports_are_acyclic(crate):
    graph = build_import_graph(ROOT / "crates" / crate / "src")
    assert graph
    assert find_cycle(graph) is None


@pytest.mark.parametrize(
    "back_import",
    [
        "use super::assemble::{Assembler, Membership};",
        "use crate::{Other, clean::{self, assemble::Assembler}};",
        "use super::Assembler;",
        "fn build() { super::assemble::assemble() }",
    ],
)
def test_cycle_between_nested_modules_is_detected(tmp_path, back_import):
    (tmp_path / "clean").mkdir()
    (tmp_path / "lib.rs").write_text("mod clean;")
    (tmp_path / "clean/mod.rs").write_text("mod assemble; mod columns; pub use self::assemble::Assembler;")
    (tmp_path / "clean/assemble.rs").write_text("use super::columns::Columns;")
    (tmp_path / "clean/columns.rs").write_text(f"// {back_import}")
    assert find_cycle(build_import_graph(tmp_path)) is None
    (tmp_path / "clean/columns.rs").write_text(back_import)
    assert set(find_cycle(build_import_graph(tmp_path))) == {"clean::assemble", "clean::columns"}


def test_crates_depend_only_on_lower_layers():
    def read_dependencies(crate):
        manifest = (ROOT / "crates" / crate / "Cargo.toml").read_text()
        return set(re.findall(r"^basketry-(\w+)", manifest, re.MULTILINE))

    assert [read_dependencies(crate) for crate in CRATES[:4]] == [set(), set(), set(), {"io", "report"}]


def test_python_imports_are_acyclic():
    graph = {}
    for path in (ROOT / "python" / "basketry").rglob("_*.py"):
        imports = re.findall(r"from (\.+)(_\w+) import", path.read_text())
        graph[path] = {path.parents[len(dots) - 1] / f"{name}.py" for dots, name in imports}
    assert any(graph.values())
    assert find_cycle(graph) is None
