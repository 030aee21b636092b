import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ctxlab.bundles.sections import split

GUIDE = """\
---
# a comment, not a heading
title: Guide
---
Read this first.

Testing
=======
- Run the tests
  - twice
- Keep them quick

Then lint:

```sh
# not a heading either
```

## Testing
> # nor this
"""


def ids(text, **options):
    return [part.id for part in split(text, **options)]


@pytest.mark.parametrize("end", ["\n", "\r\n", "\r"])
def test_sections_start_only_at_real_headings(end):
    parts = split(GUIDE.replace("\n", end))
    assert [part.id for part in parts] == ["front-matter", "preamble", "testing", "testing.2"]
    assert parts[2].text.startswith(f"Testing{end}===")


def test_a_rule_keeps_its_nested_list_and_its_example():
    parts = {part.id: part.text for part in split(GUIDE, rules=True)}
    assert parts["testing"] == "Testing\n=======\n"
    assert parts["testing/run-the-tests-twice"] == "- Run the tests\n  - twice\n"
    assert parts["testing/keep-them-quick"] == "- Keep them quick\n\n"
    assert "```sh" in parts["testing/then-lint"]


def test_ids_survive_an_edit_elsewhere():
    assert ids("# New\n\n# Über uns\n# B\n")[1:] == ids("# Über uns\n# B\n") == ["über-uns", "b"]


def test_a_leading_horizontal_rule_is_not_front_matter():
    assert ids("---\n\n# One\n\nNote: text\n\n---\n# Two\n") == ["preamble", "one", "two"]


def test_a_byte_order_mark_and_a_form_feed_move_no_heading():
    parts = split("\ufeff# One\na\fb\u2028c\n# Two\n")
    assert [(part.id, part.text[-6:]) for part in parts][1] == ("two", "# Two\n")
    assert parts[0].id == "one"


PIECES = ["# a", "a", "- a", "1. b", "  ", "---", "===", "```", "k: v", "> ", "<div>", "[a]: b"]
ENDS = ["\n", "\n", "\n\n", "\r\n", "\r", "\f", "\0", "\ufeff", "|a|\n|-|\n"]


@settings(derandomize=True, max_examples=300, deadline=None, database=None)
@given(st.lists(st.sampled_from(PIECES + ENDS), max_size=30).map("".join), st.booleans())
def test_parts_join_back_into_the_same_text(text, rules):
    parts = split(text, rules=rules)
    assert "".join(part.text for part in parts) == text
    assert all(part.id and part.text for part in parts)
    assert len({part.id for part in parts}) == len(parts)
