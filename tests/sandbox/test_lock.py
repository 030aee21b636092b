"""Each rule of the lock is broken in turn, and the gate must notice."""

import asyncio
import os
import shutil
import subprocess
from dataclasses import replace

import pytest
from scripted import git

from ctxlab.errors import RefusedError
from ctxlab.sandbox import bubblewrap, tools, workspace
from ctxlab.sandbox.bubblewrap import Mount, Sandbox
from ctxlab.sandbox.lock import check_lock
from ctxlab.sandbox.project import Project

pytestmark = pytest.mark.skipif(
    not shutil.which("bwrap") and not os.environ.get("CI"), reason="needs bubblewrap"
)


def in_the_workspace(change):
    def patch(monkeypatch, tmp_path):
        build = workspace._build

        def broken(project, folder):
            stripped = build(project, folder)
            change(project, folder)
            return stripped

        monkeypatch.setattr(workspace, "_build", broken)

    return patch


def in_the_arguments(change):
    def patch(monkeypatch, tmp_path):
        arguments = Sandbox.arguments
        monkeypatch.setattr(Sandbox, "arguments", lambda box: change(arguments(box), tmp_path))

    return patch


def setting(target, name, value):
    return lambda monkeypatch, tmp_path: monkeypatch.setattr(target, name, value)


def reused(monkeypatch, tmp_path):
    prepare, made = workspace.prepare, []
    monkeypatch.setattr(
        workspace, "prepare", lambda *a: (made or made.append(prepare(*a)) or made)[0]
    )


def shown_origin(monkeypatch, tmp_path):
    monkeypatch.setattr(
        workspace.Workspace, "_cover", lambda w, _: [Mount(w.project.repo, str(w.project.repo))]
    )


def with_gh(words, tmp_path):
    return [*words, "--tmpfs", "/usr/local/bin", "--ro-bind", "/bin/true", "/usr/local/bin/gh"]


def leaky(monkeypatch, tmp_path):
    monkeypatch.setenv("MY_SECRET", "x")
    environment = Sandbox.environment
    monkeypatch.setattr(Sandbox, "environment", lambda box: environment(box) | {"MY_SECRET": "x"})


BREAKS = {
    "not fresh": reused,
    "not fresh at the base": in_the_workspace(
        lambda p, at: workspace.export(p.repo, p.gold, at, ["app.py"])
    ),
    "network is open": in_the_arguments(lambda words, _: [*words, "--share-net"]),
    "there is a remote": in_the_workspace(lambda p, at: git(at, "remote", "add", "origin", p.repo)),
    "future history": in_the_workspace(lambda p, at: git(at, "fetch", p.repo)),
    "gold tests": in_the_workspace(
        lambda p, at: workspace.export(p.repo, p.gold, at, p.gold_tests())
    ),
    "context file": setting(workspace, "_strip", lambda folder: ()),
    "your files": shown_origin,
    "push works": setting(workspace, "_NO_PUSH", ""),
    "commit works": setting(workspace, "_READ_ONLY", ()),
    "gh runs": in_the_arguments(with_gh),
    "MY_SECRET": leaky,
    "watchdog": in_the_arguments(lambda words, _: [w for w in words if w != "--die-with-parent"]),
}


def test_the_lock_holds():
    assert "no network but the tap" in asyncio.run(check_lock(()))


@pytest.mark.parametrize("cause", BREAKS)
def test_a_broken_rule_refuses(cause, monkeypatch, tmp_path):
    BREAKS[cause](monkeypatch, tmp_path)
    with pytest.raises(RefusedError, match=cause):
        asyncio.run(check_lock(()))


def test_without_a_working_sandbox_it_says_so_and_refuses(monkeypatch, tmp_path):
    false = shutil.which("false")
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(RefusedError, match="no sandbox here"):
        asyncio.run(check_lock(()))
    (tmp_path / "bwrap").symlink_to(false)
    with pytest.raises(RefusedError, match="cannot make a sandbox"):
        asyncio.run(check_lock(()))


def inside(project, root, script):
    box = workspace.prepare(project, root).sandbox()
    return asyncio.run(bubblewrap.run(box, ["bash", "-c", script], 60))


def test_the_repository_stays_hidden_inside_a_mounted_folder(bug, tmp_path):
    project = replace(Project.of(bug), mounts=(tmp_path,))
    (tmp_path / "tool").write_text("shown")
    ended = inside(project, tmp_path / "cell", f"cat {tmp_path}/tool; ls -A {project.repo}")
    assert ended.output == "shown"


def test_an_agent_can_still_stage_diff_and_restore(bug, tmp_path):
    script = "echo x >>app.py && git add -A && git diff --cached --name-only"
    script += " && git checkout -q HEAD -- . && git status -s"
    ended = inside(Project.of(bug), tmp_path / "cell", script)
    assert (ended.status, ended.output) == (0, "app.py\n")


@pytest.mark.skipif(not shutil.which("cc"), reason="needs a C compiler")
def test_an_interpreter_keeps_its_shared_libraries_and_nothing_beside_them(tmp_path, monkeypatch):
    build = """
        mkdir bin lib && touch lib/private
        echo 'int status(void) { return 7; }' | cc -xc -shared -fPIC -o lib/libtoy.so.1 -
        echo 'int status(void); int main(void) { return status(); }' |
            cc -xc - -o bin/toy -Llib -l:libtoy.so.1 -Wl,-rpath,'$ORIGIN/../lib'
        echo '#!/usr/bin/env toy' > agent && chmod +x agent
    """
    subprocess.run(["sh", "-ec", build], cwd=tmp_path, check=True)
    monkeypatch.setenv("PATH", f"{tmp_path}/bin:{os.environ['PATH']}")
    mounts, path = tools.mounts_for(tools.installation(tmp_path / "agent"))
    script = f"test -e {tmp_path}/lib/private || {tmp_path}/agent"
    ended = asyncio.run(bubblewrap.run(Sandbox(mounts=mounts, path=path), ["sh", "-c", script], 30))
    assert ended.status == 7
