from pathlib import Path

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
    ],
)
def test_bytes_that_would_be_garbled_are_refused(content, cause):
    with pytest.raises(InputError, match=cause):
        decode(content, "notes.md")


@pytest.mark.parametrize(
    ("word", "encoding"),
    [("kočka", "cp1250"), ("ışık", "cp1254"), ("café", "mac_roman"), ("Порт", "cp1251")],
)
def test_a_file_that_is_not_unicode_shows_how_it_was_read(word, encoding, capsys):
    data, path = f"a {word}".encode(encoding), Path("notes.md")
    read = decode(data, path, keyed=True)
    said = capsys.readouterr().err
    assert all(part in said for part in ("windows-1252", repr(read[2:]), "encoding: "))
    assert decode(data, path, encoding) == f"a {word}"
    assert not capsys.readouterr().err
    with pytest.raises(InputError, match="line 1 is not in the encoding utf-8"):
        decode(data, path, "utf-8")


def test_mixed_encodings_are_shown_as_they_were_read(capsys):
    decode("café\n".encode() + "é".encode("cp1252"), Path("notes.md"))
    assert "cafÃ©" in capsys.readouterr().err


def test_a_missing_file_a_folder_and_a_huge_file_are_named(tmp_path):
    with (tmp_path / "huge.md").open("wb") as file:
        file.truncate(MAX_TEXT_BYTES + 1)
    for name, cause in [("gone.md", "does not exist"), ("", "is a folder"), ("huge.md", "32 MB")]:
        with pytest.raises(InputError, match=f"{name} .*{cause}"):
            read_text(tmp_path / name)
