import time

from synth.builder import progress


def test_the_bar_says_what_goes_on_before_a_clip_is_finished(tmp_path, monkeypatch):
    def shows(words):
        deadline = time.monotonic() + 60
        while words not in str(bar) and time.monotonic() < deadline:
            time.sleep(0.01)
        return words in str(bar)

    monkeypatch.setattr(progress, "TICK_S", 0.01)
    with progress.building_bar(3, 4, tmp_path) as bar:
        assert shows("starting")
        (tmp_path / "draft").mkdir()
        (tmp_path / "draft/hdr.exr").write_bytes(bytes(2000))
        assert shows("2.00kB under way")
    assert not bar.postfix
