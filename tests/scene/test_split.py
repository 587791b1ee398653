import hashlib
import unicodedata

import pytest

from synth.errors import InputError
from synth.scene.split import assign_splits, split_of

HASHES = {"a b.exr": "1", "copy.exr": "1", "city/été.hdr": "2", "city/x.hdr": "3", "test one.exr": "4"}


def held_out(tmp_path, text, encoding="utf-8"):
    (tmp_path / "split.txt").write_text(text, encoding, newline="\r\n")
    return {name for name, split in assign_splits(HASHES, tmp_path / "split.txt").items() if split == "test"}


def test_a_tenth_is_held_out_by_content():
    hashes = {str(index): hashlib.sha256(bytes(index)).hexdigest() for index in range(3000)}
    splits = assign_splits(hashes, None)
    assert list(splits.values()).count("test") == pytest.approx(300, abs=50)
    assert all(splits[name] == split_of(digest) for name, digest in hashes.items())


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize(
    "text",
    [
        "a b.exr\ncity/été.hdr",
        "# held out\ntest a b.exr\n\nTEST\t.\\city\\été.hdr \ntrain test one.exr\n",
        'source,split\n"a b.exr",test\ncity/été.hdr;Test\ntest one.exr,train\n',
        unicodedata.normalize("NFD", "a b.exr test\ncity/été.hdr test"),
    ],
)
def test_a_list_sets_the_split_and_copies_follow(tmp_path, text, encoding):
    assert held_out(tmp_path, text, encoding) == {"a b.exr", "copy.exr", "city/été.hdr"}


def test_a_folder_stands_for_its_sources(tmp_path):
    assert held_out(tmp_path, "city/\ntest one.exr") == {"city/été.hdr", "city/x.hdr", "test one.exr"}


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("city/y.hdr", "line 1.*did you mean 'city/x.hdr'"),
        ("a b.exr test\ncopy.exr train", "line 2.*its copy a b.exr is in test"),
        ("city/x.hdr val", "no source is called"),
        ("# nothing\n", "names no source"),
    ],
)
def test_a_wrong_list_is_refused(tmp_path, text, cause):
    with pytest.raises(InputError, match=f"split.txt.*{cause}"):
        held_out(tmp_path, text)


TESTS, TRAINS = "00000000", "ffffffff"


@pytest.mark.parametrize(
    ("one", "other", "together"),
    [
        ("park.hdr", "park.exr", True),
        ("park_1k.hdr", "Park_16K.HDR", True),
        ("hdr/2k/park.hdr", "exr/8k/park-8k.exr", True),
        ("park/1k.hdr", "park/4k.hdr", True),
        ("walk 1080p.mp4", "walk 2160p.mov", True),
        ("park_01.hdr", "park_02.hdr", False),
        ("a/image.exr", "b/image.exr", False),
        ("lamp_3200k.exr", "lamp_5600k.exr", False),
    ],
)
def test_versions_of_a_picture_share_a_split(one, other, together):
    splits = assign_splits({one: TESTS, other: TRAINS}, None)
    assert splits == {one: "test", other: "test" if together else "train"}


def test_a_tenth_is_held_out_however_many_versions_there_are():
    names = (f"{index}_{size}k.hdr" for index in range(1000) for size in (1, 2, 4, 8, 16))
    splits = assign_splits({name: hashlib.sha256(name.encode()).hexdigest() for name in names}, None)
    assert list(splits.values()).count("test") == pytest.approx(500, abs=150)


def test_a_version_of_a_copy_follows_it():
    hashes = {"a.hdr": TESTS, "a.exr": TRAINS, "b.exr": TRAINS, "b_4k.exr": "eeeeeeee", "c.exr": "dddddddd"}
    assert list(assign_splits(hashes, None).values()) == 4 * ["test"] + ["train"]


def test_a_new_version_joins_the_one_that_is_built():
    splits = assign_splits({"a.hdr": TRAINS, "a.exr": TESTS}, None, settled={TRAINS: "train"})
    assert splits == {"a.hdr": "train", "a.exr": "train"}


@pytest.mark.parametrize(("text", "version"), [("a.hdr", "test"), ("a.hdr\na.exr train", "train")])
def test_a_version_follows_the_list_unless_it_is_listed_too(tmp_path, text, version):
    (tmp_path / "split.txt").write_text(text)
    splits = assign_splits({"a.hdr": "1", "a.exr": "2", "b.exr": "3"}, tmp_path / "split.txt")
    assert splits == {"a.hdr": "test", "a.exr": version, "b.exr": "train"}
