"""The default embedder, and what it keeps on the machine."""

import json
import sqlite3
import sys
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest
import sentencepiece
from hypothesis import given, settings
from hypothesis import strategies as st
from support import ROOT, SAMPLE, lines, write_lines

from tiermem.models import downloads
from tiermem.models.encoder import Encoder
from tiermem.models.pieces import Pieces
from tiermem.models.vectors import from_blobs


@pytest.fixture
def encoder():
    return Encoder(downloads.model_folder(downloads.DEFAULT_MODEL))


def test_the_encoder_agrees_with_the_reference_implementation(encoder):
    reference = lines(ROOT / "tests/data/reference-vectors.jsonl")
    vectors = encoder.encode([entry["text"] for entry in reference])
    assert np.sum(vectors * [entry["vector"] for entry in reference], axis=1).min() > 0.9999


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_the_rows_that_were_read_do_not_stay_in_memory(encoder):
    def mapped_kilobytes():
        return int(Path("/proc/self/status").read_text().split("RssFile:")[1].split()[0])

    encoder.encode(["a first text loads the libraries"])
    before = mapped_kilobytes()
    encoder.encode([chr(code) for code in range(0x4E00, 0x9FFF, 20)])
    assert mapped_kilobytes() - before < 2000


def test_the_quantised_encoder_stays_close_to_it():
    quantised = Encoder(downloads.model_folder(downloads.DEFAULT_MODEL), quantised=True)
    reference = lines(ROOT / "tests/data/reference-vectors.jsonl")
    vectors = quantised.encode([entry["text"] for entry in reference])
    assert np.sum(vectors * [entry["vector"] for entry in reference], axis=1).min() > 0.99


def test_a_large_import_is_quantised_and_found_and_a_new_write_is_exact(
    memory, mm, encoder, monkeypatch
):
    monkeypatch.setattr("tiermem.worker.embedding._BULK", 5)
    said = ["The user plays the violin", "The office is in Lisbon"]
    memory.import_files(write_lines("past.jsonl", [{"content": text} for text in said]))
    memory.sync(), memory.add("User has a cat", "long"), memory.sync()
    with closing(sqlite3.connect(mm.dir / "memory.db")) as db:
        stored = from_blobs([row[0] for row in db.execute("SELECT vector FROM vectors")])
    closest = (encoder.encode([*said, "User has a cat"]) @ stored.T).max(axis=1)
    assert [0.99 < cosine < 0.9999 for cosine in closest] == [True, True, False]
    assert closest[2] > 0.9999
    assert memory.search("用户会拉小提琴")[0].content == said[0]


def test_the_cached_part_of_the_vocabulary_cuts_text_as_the_whole_does():
    folder = downloads.model_folder(downloads.DEFAULT_MODEL)
    whole = sentencepiece.SentencePieceProcessor(model_file=f"{folder}/sentencepiece.bpe.model")
    odd = [
        "Zoë à Malmö 🎉→ｆｕｌｌ ①",
        "5 µm, Łódź, Привет, 안녕, e\u0301",
        "\U00030000\x00 ゲーム",
    ]
    for pieces in (Pieces(folder), Pieces(folder)):  # made, then read from the cache
        for text in [*odd, *(line["content"] for line in lines(SAMPLE))]:
            assert pieces.encode(text) == whole.encode(text)


@settings(max_examples=15)
@given(
    st.lists(
        st.tuples(st.sampled_from(["", "tea ", "水壶坏了。"]), st.integers(1, 150)), max_size=6
    )
)
def test_a_texts_vector_does_not_depend_on_its_company(encoder, repeated):
    texts = [text * times for text, times in repeated]
    together = encoder.encode(texts)
    assert together.shape == (len(texts), 384)
    for text, vector in zip(texts, together, strict=True):
        assert np.allclose(vector, encoder.encode([text])[0], atol=1e-5)


@pytest.mark.parametrize("damage", [lambda _: b"", lambda data: data[:-9], lambda data: data[::-1]])
def test_a_damaged_cache_is_made_again(encoder, damage, monkeypatch, tmp_path):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    folder = downloads.model_folder(downloads.DEFAULT_MODEL)
    Encoder(folder), Pieces(folder)
    whole = {path: path.read_bytes() for path in tmp_path.glob("cache/*/*")}
    for path, data in whole.items():
        path.write_bytes(damage(data))
    assert np.array_equal(Encoder(folder).encode(["tea"]), encoder.encode(["tea"]))
    assert Pieces(folder).encode("tea")
    assert len(whole) == 2 and whole == {path: path.read_bytes() for path in whole}


@pytest.mark.parametrize("resident", [True, False])
def test_onnx_runtime_keeps_no_telemetry(mm, resident, monkeypatch, tmp_path):
    """Left on, it writes a device id and a queue of events into the cache folder."""
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    monkeypatch.delenv("ORT_DISABLE_TELEMETRY", raising=False)
    mm.configure(worker={"resident": resident})
    mm.long("The kettle is broken")
    assert mm.found("水壶坏了") == ["The kettle is broken"]
    assert [path.name for path in (tmp_path / "cache").iterdir()] == ["memory-manager"]
    assert not list((tmp_path / "home").rglob("*onnxruntime*"))


@pytest.mark.parametrize("wrong", [{"num_hidden_layers": 7}, {"hidden_size": 120}])
def test_a_model_that_does_not_fit_its_config_is_named_and_leaves_keywords(mm, tmp_path, wrong):
    (model := tmp_path / "model").mkdir()
    for path in Path(downloads.model_folder(downloads.DEFAULT_MODEL)).iterdir():
        if path.name == "config.json":
            (model / path.name).write_text(json.dumps(json.loads(path.read_text()) | wrong))
        else:
            (model / path.name).symlink_to(path)
    mm.configure(embedding={"model": str(model)})
    mm.long("The kettle is broken")
    done = mm.run("search", "kettle")
    assert "The kettle is broken" in done.stdout
    assert f"The model in {model} does not load" in done.stderr
