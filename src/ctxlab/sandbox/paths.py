"""What a path in a repository is, by its name. Pure."""

from fnmatch import fnmatchcase
from pathlib import PurePosixPath

CONTEXT_FILES = ("AGENTS.md", "AGENTS.override.md", "CLAUDE.md", "CLAUDE.local.md")
_AGENT_SETTINGS = {
    *CONTEXT_FILES,
    *(".agents", ".claude", ".codex", ".cursor", ".cursorrules", ".mcp.json", ".opencode"),
    *("CONTEXT.md", "GEMINI.md", "copilot-instructions.md", "opencode.json", "opencode.jsonc"),
}
_TEST_NAMES = ("test_*", "*_test.*", "*.test.*", "*.spec.*", "*_spec.rb", "tests.py")
_TEST_SUPPORT = ("test/*", "tests/*", "__tests__/*", "testdata/*", "conftest.py")
TEST_GLOBS = tuple(above + glob for glob in _TEST_NAMES + _TEST_SUPPORT for above in ("", "*/"))
"""As in `git apply`, a star matches a slash too."""
_CODE = """.c .cc .clj .cjs .cpp .cs .dart .erl .ex .exs .go .h .hpp .hs .java .jl .js .jsx .kt .lua
.m .mjs .ml .php .pl .pm .py .pyx .r .rb .rs .scala .sh .sql .svelte .swift .ts .tsx .vue .zig"""


def is_context(path: str) -> bool:
    """A context file, or a setting through which an agent could load one."""
    return not _AGENT_SETTINGS.isdisjoint(PurePosixPath(path).parts)


def is_test(path: str) -> bool:
    return any(fnmatchcase(path, glob) for glob in TEST_GLOBS)


def is_code(path: str) -> bool:
    return PurePosixPath(path).suffix.lower() in _CODE.split()


def runnable(tests: list[str]) -> list[str]:
    """Those that a test runner should be given: no fixtures, and no helpers if names tell."""
    code = {path: PurePosixPath(path).name for path in tests if is_code(path)}
    named = [p for p, name in code.items() if any(fnmatchcase(name, g) for g in _TEST_NAMES)]
    return named or [p for p, name in code.items() if name not in ("conftest.py", "__init__.py")]


def is_inside(path: str) -> bool:
    """It names a file in a workspace, and outside its git folder."""
    parts = PurePosixPath(path).parts
    return bool(parts) and "\0" not in path and {"/", "//", "..", ".git"}.isdisjoint(parts)
