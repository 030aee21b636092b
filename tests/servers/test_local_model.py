import json
import os
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import gguf
import numpy as np
import ollama
import pytest

from ctxlab.errors import InputError, RefusedError
from ctxlab.servers import ollama_server, pre_tokenizer
from ctxlab.servers.local_model import ensure_model, model_files, model_name, tokenizer_file
from ctxlab.servers.pre_tokenizer import rule_name, write_mended

SMALLEST = "HuggingFaceTB/SmolLM2-135M-Instruct"


@pytest.fixture
def folder(tmp_path):
    for name in ("model.safetensors", "config.json", "tokenizer.json", "pytorch_model.bin"):
        (tmp_path / name).write_text("{}")
    return tmp_path


@pytest.mark.parametrize("rule", ["smollm", "gpt-2", "llama-bpe"])
def test_mending_changes_the_rule_and_no_tensor(tmp_path, rule):
    weights = np.arange(64, dtype=np.float32)
    writer = gguf.GGUFWriter(tmp_path / "a.gguf", "llama")
    writer.add_tokenizer_pre("default")
    writer.add_token_list(["a", "b"])
    writer.add_tensor("weights", weights)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
    assert write_mended(tmp_path / "a.gguf", tmp_path / "b.gguf", rule)
    mended = gguf.GGUFReader(tmp_path / "b.gguf")
    assert mended.fields["tokenizer.ggml.pre"].contents() == rule
    assert mended.fields["tokenizer.ggml.tokens"].contents() == ["a", "b"]
    assert np.array_equal(mended.tensors[0].data, weights)
    assert not write_mended(tmp_path / "b.gguf", tmp_path / "c.gguf", rule)


def test_the_rule_follows_from_how_the_tokenizer_splits_text():
    words = {"type": "ByteLevel", "use_regex": True}
    digits = {"type": "Digits", "individual_digits": True}
    both = {"type": "Sequence", "pretokenizers": [digits, words]}
    assert rule_name({"pre_tokenizer": both}) == "smollm"
    assert rule_name({"pre_tokenizer": words}) == "gpt-2"
    assert rule_name({"pre_tokenizer": {"type": "Metaspace"}}) is None


def test_only_a_change_to_a_needed_file_renames_a_folders_model(folder):
    before = model_name(str(folder))
    (folder / "pytorch_model.bin").write_text("other")
    assert model_name(str(folder)) == before
    (folder / "model.safetensors").write_text("other")
    assert model_name(str(folder)) != before


def test_a_folder_without_safetensors_is_bad_input(folder):
    (folder / "model.safetensors").unlink()
    with pytest.raises(InputError, match=r"no model\*\.safetensors"):
        model_files(str(folder))
    with pytest.raises(InputError, match="no such folder"):
        model_files(str(folder / "absent"))


def test_a_folder_has_its_own_tokenizer_or_none(folder):
    assert tokenizer_file(str(folder)) == folder / "tokenizer.json"
    assert tokenizer_file(str(folder / "absent")) is None


@pytest.mark.parametrize(
    ("offline", "message"), [("0", "has no model nobody/nothing"), ("1", "Check the network")]
)
def test_a_model_that_cannot_be_fetched_is_refused(private_home, offline, message):
    class EmptyHub(BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_error(404)

    code = "from ctxlab.servers.local_model import model_files; model_files('nobody/nothing')"
    with HTTPServer(("127.0.0.1", 0), EmptyHub) as hub:
        threading.Thread(target=hub.serve_forever, args=(0.01,), daemon=True).start()
        env = {
            "HF_ENDPOINT": f"http://127.0.0.1:{hub.server_port}",
            "HF_HOME": str(private_home),
            "HF_HUB_OFFLINE": offline,
        }
        run = subprocess.run(
            [sys.executable, "-c", code], env=os.environ | env, capture_output=True
        )
        hub.shutdown()
    assert message in run.stderr.decode().partition("ctxlab.errors.RefusedError: ")[2]


@pytest.fixture
def copy_of_smallest(tmp_path):
    copy = tmp_path / "copy"
    copy.mkdir()
    for name, path in model_files(SMALLEST).items():
        (copy / name).symlink_to(path)
    return copy


@pytest.mark.real
def test_an_import_stops_at_its_stop_token_and_has_one_digest_anywhere(copy_of_smallest, request):
    def digest(url, name):
        return next(m.digest for m in ollama.Client(url).list().models if m.model == name)

    url = ollama_server.ensure()
    expected = digest(url, ensure_model(SMALLEST, url))
    request.getfixturevalue("private_home")
    url = ollama_server.ensure()
    name = ensure_model(str(copy_of_smallest), url)
    assert digest(url, name) == expected
    messages = [{"role": "user", "content": "Say hello."}]
    options = {"temperature": 0, "num_predict": 80, "num_thread": 1}
    assert ollama.Client(url).chat(name, messages, options=options).done_reason == "stop"
    blobs = request.getfixturevalue("private_home") / "ollama" / "models" / "blobs"
    assert sum(blob.stat().st_size > 1e7 for blob in blobs.iterdir()) == 1


@pytest.mark.real
def test_a_model_that_reads_text_wrongly_is_refused(copy_of_smallest, monkeypatch):
    monkeypatch.setattr(pre_tokenizer, "RULES", {})
    url = ollama_server.ensure()
    with pytest.raises(RefusedError, match="by the model's own tokenizer"):
        ensure_model(str(copy_of_smallest), url)
    names = [model.model for model in ollama.Client(url).list().models]
    assert model_name(str(copy_of_smallest)) not in names


@pytest.mark.real
def test_a_model_without_a_chat_template_is_bad_input(copy_of_smallest):
    config = copy_of_smallest / "tokenizer_config.json"
    config.unlink()
    config.write_text(json.dumps({"eos_token": "<|im_end|>"}))
    with pytest.raises(InputError, match="no chat template"):
        ensure_model(str(copy_of_smallest), ollama_server.ensure())
