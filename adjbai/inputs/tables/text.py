"""Opening the text of a table, which may be compressed or in another encoding than UTF-8."""

import bz2
import gzip
import io
import lzma
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path, PurePosixPath
from typing import IO, Any

from adjbai.core.errors import InputError, listed
from adjbai.inputs.table_options import TableOptions

Text = Path | str  # a file, or the text itself

FORMATS = "text such as .csv, also as .gz, .bz2, .xz or .zip; .xlsx; .parquet; and .npy"
_UNPACKING_ERRORS = (EOFError, RuntimeError, lzma.LZMAError, zipfile.BadZipFile, zlib.error)


@contextmanager
def _open_zipped(path: Path) -> Iterator[IO[bytes]]:
    """The archive's one file. macOS adds hidden ones, such as `._log.csv` and `.DS_Store`."""
    with zipfile.ZipFile(path) as archive:
        files = [entry.filename for entry in archive.infolist() if not entry.is_dir()]
        visible = [name for name in files if not PurePosixPath(name).name.startswith(".")]
        if len(visible) != 1:
            raise InputError(f"a .zip must hold one file, and this one holds {listed(visible) or 'none'}")
        with archive.open(visible[0]) as file:
            yield file


UNPACKERS: dict[str, Callable[[Path], Any]] = {
    ".gz": gzip.open,
    ".bz2": bz2.open,
    ".xz": lzma.open,
    ".zip": _open_zipped,
}


@contextmanager
def open_text(text: Text, options: TableOptions) -> Iterator[IO[str]]:
    """Opens the text with its line endings unchanged, and explains why it cannot be decoded or unpacked."""
    if isinstance(text, str):
        yield io.StringIO(text)
        return
    unpack = UNPACKERS.get(text.suffix.lower())
    try:
        with unpack(text) if unpack else text.open("rb") as file:
            yield io.TextIOWrapper(file, encoding_of(options), newline="")
    except UnicodeError as error:
        raise not_text(options) from error
    except LookupError as error:
        raise InputError(f"{options.encoding!r} is not the name of an encoding, such as cp1252") from error
    except _UNPACKING_ERRORS as error:
        raise InputError(f"it cannot be unpacked: {error}") from error


def encoding_of(options: TableOptions) -> str:
    return options.encoding or "utf-8-sig"  # UTF-8, with or without a byte-order mark


def not_text(options: TableOptions) -> InputError:
    return InputError(
        f"this is not {options.encoding or 'UTF-8'} text. If it is text, save it as UTF-8 or name its "
        f"encoding, as in {options.spell('encoding', 'cp1252')}; Excel's 'Unicode text' is utf-16. "
        f"Any other file needs the right ending to its name. The formats are {FORMATS}"
    )
