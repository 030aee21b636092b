import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ctxlab.logs.events import END, UNPROVEN, WHOLE
from ctxlab.logs.shell import touched


@pytest.mark.parametrize(
    ("command", "reads"),
    [
        ("cat R.md", {"/p/R.md": WHOLE}),
        ("cat -n 'my rules.md' ../S.md 2>&1", {"/p/my rules.md": WHOLE, "/S.md": WHOLE}),
        ("cd docs && cat R.md 2>/dev/null", {"/p/docs/R.md": WHOLE}),
        ("sed -n '1,80p' R.md", {"/p/R.md": (1, 80)}),
        ("sed -n '81,$p' R.md", {"/p/R.md": (81, END)}),
        ("nl -ba R.md | sed -n '5,9p'", {"/p/R.md": (5, 9)}),
        ("cat R.md | head -n 20", {"/p/R.md": (1, 20)}),
        ("head -5 R.md; tail -n 5 S.md", {"/p/R.md": (1, 5), "/p/S.md": UNPROVEN}),
        ("sed -n '/deploy/p' R.md", {"/p/R.md": UNPROVEN}),
        ("cat R.md | wc -l", {}),
        ("cat R.md > /dev/null", {}),
        ("x=$(cat R.md); diff <(cat R.md) a; (cat S.md)", {"/p/S.md": WHOLE}),
        ("grep deploy R.md", {}),
        ("echo 'cat R.md' # ; cat R.md", {}),
        ("python - <<'EOF'\ncat R.md\nEOF", {}),
    ],
)
def test_a_read_is_a_file_printed_to_the_model(command, reads):
    assert dict(touched(command, "/p").reads) == reads


@pytest.mark.parametrize(
    ("command", "writes"),
    [
        ("echo hi > a; echo ho >>b", ["a", "b"]),
        ("cat <<EOF > a\nif x > y\nEOF\nrm b", ["a", "b"]),
        ("make | tee -a a", ["a"]),
        ("sed -i.bak -e s/x/y/ -e s/p/q/ a", ["a"]),
        ("sed -i '' s/x/y/ a", ["a"]),
        ("cp a b && mv c d", ["b", "c", "d"]),
        ("apply_patch <<'EOF'\n*** Update File: a\n*** Move to: b\nEOF", ["a", "b"]),
        ("grep '>' a 2>&1 >/dev/null", []),
        ("[[ b > a ]] && (( 2 > 1 )) && diff <(ls) >(cat)", []),
        ("sed s/x/y/ a", []),
    ],
)
def test_a_write_is_a_plain_change_to_a_file(command, writes):
    assert list(touched(command, "/p").writes) == [f"/p/{name}" for name in writes]


@pytest.mark.parametrize(
    ("output", "succeeded", "lines"),
    [
        ("a\nb\n", True, [(1, END)]),
        ("a\nb\nc\n", True, [(1, 3)]),
        ("a\nb", True, [(1, 3)]),  # the third line may have been blank, and trimmed
        ("a\n…900 tokens truncated…", True, [UNPROVEN]),
        ("a\n", False, [UNPROVEN]),
        ("sed: can't read R.md: No such file or directory", True, []),
    ],
)
def test_the_output_shows_how_much_was_read(output, succeeded, lines):
    events = touched("sed -n 1,3p R.md", "/p").events(output, succeeded, "turn")
    assert [read.lines for read in events] == lines


WORDS = [*" \n'\"\\|&;<>()#$", "cat ", "sed ", "-n ", "-i ", "head ", "cd ", "cp ", "<<E", "1p"]


@settings(derandomize=True, max_examples=300, deadline=None, database=None)
@given(st.lists(st.sampled_from(WORDS), max_size=12).map("".join))
def test_any_command_gives_absolute_paths_and_no_error(command):
    found = touched(command, "/p")
    assert all(path.startswith("/") for path in (*found.writes, *dict(found.reads)))
