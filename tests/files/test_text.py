import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ctxlab.errors import InputError
from ctxlab.files.text import MAX_TEXT_BYTES, decode, read_text

NOTE = "Café “rules” „groß“ «\xa0été\xa0» – 5 €\r\n{{ x }} ${HOME}\rend \n\n"


@pytest.mark.parametrize(
    "encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252"]
)
def test_every_usual_encoding_gives_the_same_text(tmp_path, encoding):
    path = tmp_path / "AGENTS.md"
    path.write_bytes(NOTE.encode(encoding))
    assert read_text(path) == NOTE


@settings(derandomize=True)
@given(st.text(st.characters(codec="utf-8", exclude_characters="\0\ufeff")))
def test_utf8_comes_back_byte_for_byte(text):
    assert decode(text.encode(), "notes.md") == text


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR", "not a text file"),
        (b"plain, then a zero\0", "not a text file"),
        (NOTE.encode("utf-16")[:-1], "damaged"),
        ("é\n".encode() + "é".encode("cp1252"), "line 2: the file mixes encodings"),
        ("Порт службы равен 80".encode("cp1251"), "Save it as UTF-8"),
        ("ポートは八十です".encode("shift_jis"), "Save it as UTF-8"),
    ],
)
def test_bytes_that_would_be_garbled_are_refused(content, cause):
    with pytest.raises(InputError, match=cause):
        decode(content, "notes.md")


def test_a_missing_file_a_folder_and_a_huge_file_are_named(tmp_path):
    with (tmp_path / "huge.md").open("wb") as file:
        file.truncate(MAX_TEXT_BYTES + 1)
    for name, cause in [("gone.md", "does not exist"), ("", "is a folder"), ("huge.md", "32 MB")]:
        with pytest.raises(InputError, match=f"{name} .*{cause}"):
            read_text(tmp_path / name)
