import json
import os
import re
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import gguf
import numpy as np
import ollama
import pytest

from ctxlab.errors import InputError, RefusedError
from ctxlab.records import sha256
from ctxlab.servers import ollama_server, pre_tokenizer
from ctxlab.servers.local_model import ensure_model, model_files, model_name, tokenizer_file
from ctxlab.servers.model_formats import GGUF, choose_gguf, gguf_files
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


PUBLISHED = gguf_files(
    [
        *(f"m-{kind}.gguf" for kind in ("Q4_K", "Q4_K_M", "q8_0", "BF16", "F16")),
        *("mmproj-m-Q8_0.gguf", "README.md", "big/m-F32-00001-of-00002.gguf"),
        "big/m-F32-00002-of-00002.gguf",
    ]
)


@pytest.mark.parametrize(
    ("names", "wanted", "chosen"),
    [
        (PUBLISHED, "", "m-q8_0.gguf"),
        (PUBLISHED, "q4_k", "m-Q4_K.gguf"),
        (PUBLISHED, "F16", "m-F16.gguf"),
        (PUBLISHED, "m-BF16.gguf", "m-BF16.gguf"),
        (["m.Q2_K.gguf", "m.Q4_K_M.gguf"], "", "m.Q4_K_M.gguf"),
        (["only.gguf"], "", "only.gguf"),
    ],
)
def test_one_gguf_file_is_chosen(names, wanted, chosen):
    assert choose_gguf("a/b", names, wanted) == chosen


@pytest.mark.parametrize(
    ("names", "wanted", "message"),
    [
        (PUBLISHED, "Q5", r'no GGUF file that matches "Q5".*m-Q4_K_M.gguf'),
        (PUBLISHED, "F32", "in several parts"),
        (["x-Q8_0.gguf", "y-Q8_0.gguf"], "", "several GGUF files.*local:a/b:x-Q8_0.gguf"),
    ],
)
def test_a_gguf_file_is_never_guessed(names, wanted, message):
    with pytest.raises(InputError, match=message):
        choose_gguf("a/b", names, wanted)


@pytest.mark.parametrize(
    ("name", "message"), [("gone.gguf", "there is no file"), ("notes.md", "is not a GGUF file")]
)
def test_a_wrong_file_is_bad_input(lab, name, message):
    lab.experiment(readers={"mine": f"local:{name}"})
    assert message in lab.run(expect=2).err


@pytest.fixture
def hub(tmp_path):
    """A fake hub, which serves `files` as any repository and notes what is `fetched`."""
    files, fetched = {}, []

    class Hub(BaseHTTPRequestHandler):
        def do_HEAD(self):
            name = self.path.partition("/resolve/")[2].partition("/")[2]
            tree = [{"type": "file", "path": n, "size": len(files[n]), "oid": n} for n in files]
            body = json.dumps(tree).encode() if "/tree/" in self.path else files.get(name)
            self.send_response(404 if body is None else 200)
            self.send_header("X-Error-Code", "EntryNotFound" if body is None else "")
            self.send_header("X-Repo-Commit", "1" * 40)
            self.send_header("ETag", f'"{sha256(name)}"')
            self.send_header("Content-Length", str(len(body or b"")))
            self.end_headers()
            return name, body

        def do_GET(self):
            name, body = self.do_HEAD()
            fetched.extend(filter(None, [name]))
            self.wfile.write(body or b"")

    def python(code):
        own = {"HF_ENDPOINT": f"http://127.0.0.1:{server.server_port}", "HF_HOME": str(tmp_path)}
        command = [sys.executable, "-c", f"from ctxlab.servers.local_model import *; {code}"]
        return subprocess.run(command, env=os.environ | own, capture_output=True, text=True)

    with HTTPServer(("127.0.0.1", 0), Hub) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield files, fetched, python
        server.shutdown()


def test_an_unknown_architecture_is_refused_before_its_weights_come(hub):
    files, fetched, python = hub
    files |= dict.fromkeys(("model.safetensors", "tokenizer.json"), b"{}")
    files["config.json"] = b'{"architectures": ["GraniteForCausalLM"]}'
    said = python("model_files('a/b', '0.24.0')").stderr
    assert "RefusedError: Ollama 0.24.0 cannot import a/b, whose architecture is Granite" in said
    assert fetched == ["config.json"]


def test_a_later_ollama_may_try_any_architecture(folder):
    (folder / "config.json").write_text('{"architectures": ["GraniteForCausalLM"]}')
    assert "model.safetensors" in model_files(str(folder), "0.32.1")
    with pytest.raises(RefusedError, match="GraniteForCausalLM"):
        model_files(str(folder), "0.24.0")


def test_only_the_chosen_gguf_file_is_downloaded_and_then_the_hub_is_not_needed(hub, private_home):
    files, fetched, python = hub
    files |= {"m-Q8_0.gguf": b"GGUF8", "m-Q4_0.gguf": b"GGUF4"}
    done = python("print(model_files('a/b:Q4_0')[GGUF].read_text(), tokenizer_file('a/b:Q4_0'))")
    assert (done.stdout, fetched) == ("GGUF4 None\n", ["m-Q4_0.gguf"]), done.stderr
    offline = "os.environ['HF_HUB_OFFLINE'] = '1'; print(tokenizer_file('a/b'))"
    assert python(offline).stdout == "None\n"


@pytest.mark.real
def test_a_gguf_file_is_the_model_that_it_was_made_of(lab):
    url = ollama_server.ensure()
    client, original = ollama.Client(url), ensure_model(SMALLEST, url)
    (lab.folder / GGUF).symlink_to(re.search(r"(?m)^FROM (.+)", client.show(original).modelfile)[1])
    options = {"num_thread": 1, "max_tokens": 8}
    lab.experiment(count=2, readers={"file": {"use": f"local:{GGUF}", "options": options}})
    lab.ctxlab("check", "experiment.yaml", expect=0)
    digests = {model.model: model.digest for model in client.list().models}
    assert lab.sql("SELECT DISTINCT model_digest FROM gates") == [(digests[original],)]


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
