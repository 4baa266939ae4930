"""Fetch a corpus from its publisher."""

from dataclasses import dataclass
from pathlib import Path

import pooch

from negotiation.core.errors import UserError

_TIMEOUT_SECONDS = 60


@dataclass(frozen=True)
class RemoteFile:
    """One file of a corpus. `sha256` is given only where it is known to be that of the publisher's own file."""

    name: str
    url: str
    sha256: str | None = None


@dataclass(frozen=True)
class Publication:
    licence: str
    credit: str
    files: tuple[RemoteFile, ...]


def _under(address: str, checksums: dict[str, str | None], prefix: str = "") -> tuple[RemoteFile, ...]:
    """The files under an address. A `prefix` keeps their names apart from another corpus's."""
    return tuple(RemoteFile(prefix + Path(path).name, f"{address}/{path}", sha) for path, sha in checksums.items())


_CODALAB = "https://worksheets.codalab.org/rest/bundles"
_PPDPP = "https://raw.githubusercontent.com/dengyang17/PPDPP/main/data"
_ESCONV_LICENCE = "CC BY-NC 4.0, for academic research use only."

SOURCES = {
    "craigslist-bargain": Publication(
        licence="None is stated for the dialogues; the authors' code is MIT. The adverts are by third parties.",
        credit="He He, Derek Chen, Anusha Balakrishnan and Percy Liang (EMNLP 2018).",
        files=(
            RemoteFile("train.json", f"{_CODALAB}/0xd34bbbc5fb3b4fccbd19e10756ca8dd7/contents/blob/parsed.json"),
            RemoteFile("dev.json", f"{_CODALAB}/0x15c4160b43d44ee3a8386cca98da138c/contents/blob/parsed.json"),
            RemoteFile(
                "test.json",
                f"{_CODALAB}/0x54d325bbcfb2463583995725ed8ca42b/contents/blob/",
                "c802f15f80ea3066d429375393319d7234daacbd6a26a6ad5afd0ad78a2f7736",
            ),
        ),
    ),
    "craigslist-bargain-ppdpp": Publication(
        licence="None is stated for the dialogues or by PPDPP; the labels come from an MIT repository.",
        credit="He et al. (EMNLP 2018); labels by Yang et al. (ACL 2021); split by Deng et al. (ICLR 2024).",
        files=_under(
            _PPDPP,
            {
                "cb-train.txt": None,
                "cb-valid.txt": "693dd19059290dd2e4ae5e12aa03a91655f8fc8dd4f373d84c51d1cb15309a4a",
                "cb-test.txt": "6b6c71dadd51cbc073e8b77c11d921e354093c92beadb7eec808fd81bbe6bdbd",
            },
        ),
    ),
    "persuasion-for-good": Publication(
        licence="Apache-2.0, copyright Xuewei Wang and Weiyan Shi; the authors ask for a citation.",
        credit="Wang, Shi, Kim, Oh, Yang, Zhang and Yu, Persuasion for Good (ACL 2019).",
        files=_under(
            "https://gitlab.com/ucdavisnlp/persuasionforgood/-/raw/master/data",
            {
                "AnnotatedData/300_dialog.xlsx": None,
                "AnnotatedData/300_info.xlsx": None,
                "FullData/full_dialog.csv": "3ecaa3e9f0577170b91c3306d2439c910150cf010b76e7637ef3bab724075a9f",
                "FullData/full_info.csv": None,
            },
        ),
    ),
    "esconv": Publication(
        licence=_ESCONV_LICENCE,
        credit="Liu, Zheng, Demasi, Sabour, Li, Yu, Jiang and Huang (ACL 2021).",
        files=_under(
            "https://huggingface.co/datasets/thu-coai/esconv/resolve/main",
            {"train.txt": None, "valid.txt": None, "test.txt": None},
        ),
    ),
    "esconv-ppdpp": Publication(
        licence=_ESCONV_LICENCE,
        credit="Liu et al. (ACL 2021); split by Deng et al. (ICLR 2024).",
        files=_under(
            _PPDPP,
            {
                "esc-train.txt": None,
                "esc-valid.txt": "71e6da3aa073cc83bc67a079ad72bf92c4e4ff653b349a4fc5e118315ce85074",
                "esc-test.txt": "34f174dde08be63a32093e1ba3269c24bffcd34ce844ae6e7b73be7320400b82",
            },
        ),
    ),
    "deal-or-no-deal": Publication(
        licence="CC BY-NC 4.0: not for commercial use.",
        credit="Mike Lewis, Denis Yarats, Yann Dauphin, Devi Parikh and Dhruv Batra (EMNLP 2017).",
        files=_under(
            "https://raw.githubusercontent.com/facebookresearch/end-to-end-negotiator/master/src/data/negotiate",
            {
                "train.txt": None,
                "val.txt": "5ad7df00b8bc4b1fff565cb4dc38b23afc7874c496b0ed2e1c58c232326ff996",
                "test.txt": "37be3150bf656195b61a7547b45cf307acce929f2a8140036890a561c3597c83",
                "data.txt": "bbde61d159079c20ebad86801d2326a636bdf803337c6e03b5ab7d32362ca15a",
            },
            prefix="dond-",
        ),
    ),
}


def download(name: str, folder: Path) -> list[Path]:
    """Put a corpus's files in `folder`. A file that is already there is checked and kept, never overwritten."""
    if name not in SOURCES:
        raise UserError(f"There is no corpus named {name!r}. Choose one of: {', '.join(SOURCES)}.")
    folder = folder.expanduser()
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise UserError(f"Cannot create the folder {folder}: {error.strerror}.") from None
    return [_fetch(file, folder / file.name) for file in SOURCES[name].files]


def _fetch(file: RemoteFile, path: Path) -> Path:
    if path.exists():
        if not path.is_file() or (file.sha256 and pooch.file_hash(str(path)) != file.sha256):
            raise UserError(f"{path} exists and does not have the checksum of {file.url}. Move it and try again.")
        return path

    def fetch_data(url: str, output: str, registry: object) -> None:
        pooch.HTTPDownloader(timeout=_TIMEOUT_SECONDS)(url, output, registry)
        # Without a checksum, nothing else would stop a sign-in or error page from being kept as the corpus.
        with Path(output).open("rb") as received:
            start = received.read(256).lstrip()
            # Deal or No Deal's lines start with a tag too.
            if start[:1] in (b"<", b"") and not start.startswith(b"<input> "):
                raise OSError("the answer is a web page or is empty")

    # pooch logs advice that is meant for programmers.
    pooch.get_logger().setLevel("WARNING")
    try:
        pooch.retrieve(file.url, file.sha256, fname=path.name, path=path.parent, downloader=fetch_data)
    except OSError as error:
        raise UserError(f"Could not download {file.url} to {path}: {error}") from None
    except ValueError:
        raise UserError(
            f"{file.url} does not have the expected checksum (sha256 {file.sha256}), so it was not kept. "
            "The transfer was damaged, or the publisher has changed the file."
        ) from None
    return path
