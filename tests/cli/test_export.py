import pandas as pd
import pytest

from ctxlab.execution.wave import begin_wave
from ctxlab.experiment.file import load_experiment
from ctxlab.experiment.freeze import freeze
from ctxlab.store.schema import views
from ctxlab.store.store import Store


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    """Four waves, each with a bundle that holds its own name."""
    folder = tmp_path_factory.mktemp("export")
    (folder / "e.yaml").write_text(
        "tasks: tasks.csv\nconditions: {notes: {column: notes}}\nreaders: {r: 'ollama:m'}"
    )
    parents = {"study": None, "child": "study", "grandchild": "child", "other": None}
    with Store(folder / "store").journal() as journal:
        for wave, parent in parents.items():
            (folder / "tasks.csv").write_text(f"id,prompt,expected,notes\n007,Why?,x,{wave}\n")
            begin_wave(journal, freeze(load_experiment(folder / "e.yaml")), wave, parent)
    return folder / "store"


@pytest.fixture
def export(lab, store):
    return lambda *words: lab.ctxlab("export", *words, "--data", store)


def test_every_view_becomes_a_file_with_its_columns(export, tmp_path):
    out = tmp_path / "it's [new]" / "*"
    assert "cells.parquet: 4 rows" in export(out).out
    for view in views():
        with (out / f"{view.name}.parquet").open("rb") as file:
            assert list(pd.read_parquet(file)) == list(view.columns)


def test_a_wave_brings_its_descendants_and_replaces_an_earlier_export(export, tmp_path):
    export(tmp_path)
    assert export(tmp_path, "study").status == 0
    cells, bundles = (pd.read_parquet(tmp_path / f"{n}.parquet") for n in ("cells", "bundles"))
    assert set(cells["wave_id"]) == set(bundles["text"]) == {"study", "child", "grandchild"}
    assert set(cells["task"]) == {"007"}


def test_a_wrong_wave_or_folder_is_bad_input(export, tmp_path):
    ran = export(tmp_path / "out", "stud")
    assert ran.status == 2 and 'Did you mean "study"' in ran.err
    (tmp_path / "file").touch()
    (tmp_path / "taken" / "cells.parquet").mkdir(parents=True)
    for name in ("file", "taken"):
        ran = export(tmp_path / name)
        assert ran.status == 2 and "Cannot write to" in ran.err
