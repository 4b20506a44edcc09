import os

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from detectors.embedding._encoders.media import MediaReader, decode_audio, decode_image
from stream.batch import Batch
from stream.lane import Lane
from stream.monitors.kinds import monitor_settings
from tests.embedding.samples import PANIC, blot, inline, log_lines, png, stripes, tone, wav
from tests.replay import assert_repeatable, firing, replay, surprises

VECTORS = {"kind": "embedding", "vector": "v", "threshold": "0.01%"}


def cloud(count, width=8, seed=0):
    return np.random.default_rng(seed).normal(size=(count, width))


def alerted_rows(output):
    return [alert["origin"]["row"] for alert in firing(output)]


def dead_rows(output):
    return [letter.origin["row"] for letter in output.dead_letters]


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "media" / "day").mkdir(parents=True)
    (tmp_path / "media" / "day" / "a.bin").write_bytes(b"inside")
    (tmp_path / "outside.bin").write_bytes(b"outside")
    return tmp_path / "media"


def test_media_come_inline_or_from_the_folder(folder):
    reader = MediaReader(str(folder), 100)
    (folder / "latest").symlink_to("day/a.bin")
    cells = ["day/a.bin", str(folder / "day/a.bin"), "latest", inline(b"inside")]
    cells.append(f"data:image/png;base64,{inline(b'inside')}")
    assert {reader.read(cell) for cell in cells} == {b"inside"}


def test_nothing_else_is_read(folder):
    outside = folder.parent / "outside.bin"
    (folder / "link.bin").symlink_to(outside)
    (folder / "up").symlink_to(folder.parent)
    (folder / "loop.bin").symlink_to("loop.bin")
    os.mkfifo(folder / "pipe.bin")
    cells = ["../outside.bin", str(outside), "link.bin", "up/outside.bin", "loop.bin", "pipe.bin"]
    for cell in [*cells, ".", "absent.bin", "a\0.bin"]:
        with pytest.raises(ValueError, match="neither base64 nor a file in the media folder"):
            MediaReader(str(folder), 100).read(cell)
    with pytest.raises(ValueError, match="URLs are never fetched"):
        MediaReader(str(folder), 100).read(outside.as_uri())
    with pytest.raises(ValueError, match="no media folder"):
        MediaReader(None, 1_000).read(str(outside))


def test_what_is_too_large_is_refused_before_it_is_decoded(folder):
    for cell in ("day/a.bin", inline(b"inside")):
        with pytest.raises(ValueError, match="max_media_bytes"):
            MediaReader(str(folder), 5).read(cell)
    for size in ((8_000, 8_000), (1, 5_000)):
        with pytest.raises(ValueError, match="pixels"):
            decode_image(png(Image.new("1", size)))
    with pytest.raises(ValueError, match="300 seconds"):
        decode_audio(wav(np.zeros(1_000), rate=1))


@given(st.integers(0, 120), st.binary(max_size=8), st.booleans())
def test_damaged_media_decode_or_raise_a_plain_error(at, junk, is_image):
    content, decode = (png(blot()), decode_image) if is_image else (wav(tone(440)), decode_audio)
    try:
        decoded = decode(content[:at] + junk + content[at + 4 :])
    except ValueError as error:
        assert str(error).startswith("it ")
    else:
        assert decoded.mode == "RGB" if is_image else np.isfinite(decoded[0]).all()


def test_images(folder):
    for seed in range(6):
        stripes(seed).save(folder / f"{seed}.png")
    cells = [f"{row % 6}.png" for row in range(300)]
    cells[280], cells[285], cells[290] = inline(png(blot())), "../outside.bin", "day/a.bin"
    cells[299] = inline(png(Image.new("P", (1, 1))))
    keys = {"kind": "embedding", "image": "photo", "media": str(folder), "threshold": "0.1%"}
    output = replay(keys, Batch.of({"photo": cells}))
    assert alerted_rows(output)[0] == 280 and surprises(output)[-1] > 3
    assert dead_rows(output) == [285, 290]
    assert firing(output)[0]["evidence"][0]["actual"] == "image at row 280"
    assert firing(output)[0]["neighbours"][0]["item"] in cells[:6]


def test_audio():
    cells = [inline(wav(tone(440, seed))) for seed in range(130)]
    cells[100], cells[110], cells[120] = inline(wav(tone(2_000))), inline(b"noise"), None
    keys = {"kind": "embedding", "audio": "clip", "warm_up": 64, "threshold": "0.1%"}
    output = replay(keys, Batch.of({"clip": cells}))
    assert alerted_rows(output) == [100] and dead_rows(output) == [110]
    assert_repeatable(keys, Batch.of({"clip": cells}), batch_sizes=(7,))


def test_bad_vectors_go_to_dead_letters_and_an_odd_first_one_does_no_harm():
    cells = cloud(700).tolist()
    cells[0], cells[600] = [1.0, 2.0], [9.0] * 8
    bad = [[1.0] * 9, "words", [[1.0]] * 8, [], [1e300] * 8, [None] * 8, "[" * 9_999, [0] * 20_000]
    cells[100:108] = bad
    output = replay(VECTORS, Batch.of({"v": cells}))
    assert alerted_rows(output) == [600] and dead_rows(output) == list(range(100, 108))
    assert_repeatable(VECTORS, Batch.of({"v": cells}), batch_sizes=(7,))


def test_the_store_stays_bounded():
    lane = Lane("watched", monitor_settings(**VECTORS, reference_size=256, refit_every=256))
    lane.process(Batch.of({"v": cloud(6_000)}))
    status = lane.status()
    assert status["gauges"]["embeddings"] < 1_100 < status["counters"]["evicted_embeddings"]


def test_a_missing_part_does_not_distort_the_surprise():
    rng = np.random.default_rng(1)
    has = rng.integers(3, size=12_000)
    vectors = [
        None if kind == 0 else row for kind, row in zip(has, cloud(12_000).tolist(), strict=True)
    ]
    amounts = np.where(has == 1, np.nan, rng.normal(size=12_000))
    keys = {**VECTORS, "fields": ["amount"], "reference_size": 1_024}
    surprise = surprises(replay(keys, Batch.of({"v": vectors, "amount": amounts})))
    for kind in range(3):
        own = surprise[2_000:][has[2_000:] == kind]
        assert 0.07 < np.mean(own > 1) < 0.13 and 0.004 < np.mean(own > 2) < 0.02


def test_text_with_fields_names_the_part_that_is_odd():
    lines = log_lines(800, {600: PANIC})
    amounts = np.random.default_rng(0).normal(50, 5, 800).round(2).tolist()
    amounts[650], amounts[700], lines[700] = "a lot", 9_400, None
    lines[720] = amounts[720] = None
    keys = {"kind": "embedding", "text": "line", "fields": ["amount"], "threshold": "0.01%"}
    events = Batch.of({"line": lines, "amount": amounts})
    output = replay(keys, events)
    assert [alert["evidence"][0]["field"] for alert in firing(output)] == ["line", "amount"]
    assert alerted_rows(output) == [600, 700] and dead_rows(output) == [650]
    assert_repeatable(keys, events, batch_sizes=(7,), crashes=2)
