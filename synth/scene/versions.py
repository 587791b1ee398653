"""Which sources show one picture: copies, and versions such as `hdr/park_1k.hdr` and `exr/park_4k.exr`."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterator

from synth.scene.find import CODED_SUFFIXES, STILL_SUFFIXES, VIDEO_SUFFIXES

_FORMATS = "|".join(suffix[1:] for suffix in STILL_SUFFIXES + CODED_SUFFIXES + VIDEO_SUFFIXES)
_EDITION = re.compile(rf"{_FORMATS}|\d\d?k|(480|720|1080|1440|2160)p")


def families(hashes: dict[str, str]) -> Iterator[set[str]]:
    """Given each source's content hash by name: the hashes of each picture's versions."""
    titles, namesakes = defaultdict(list), defaultdict(list)
    for name, digest in hashes.items():
        titles[digest].append(title := _title(name))
        namesakes[title].append(digest)
    while titles:
        digest, waiting = titles.popitem()
        family = {digest}
        while waiting:
            for other in namesakes.pop(waiting.pop(), []):
                family.add(other)
                waiting += titles.pop(other, [])
        yield family


def _title(name: str) -> tuple[str, ...]:
    """The words of a path, without those that name a format or a resolution."""
    words = re.split(r"[/_.\s-]+", unicodedata.normalize("NFC", name).casefold())
    return tuple(word for word in words if word and not _EDITION.fullmatch(word))
