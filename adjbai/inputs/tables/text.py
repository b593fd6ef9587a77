"""Opening the text of a table, which may be compressed or in another encoding than UTF-8."""

import io
import lzma
import tarfile
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO

from pandas.io.common import get_handle

from adjbai.core.errors import InputError
from adjbai.inputs.table_options import TableOptions

Text = Path | str  # a file, or the text itself

FORMATS = "text such as .csv, also as .gz, .bz2, .xz or .zip; .xlsx; .parquet; and .npy"
_UNPACKING_ERRORS = (
    EOFError,
    ImportError,
    ValueError,
    lzma.LZMAError,
    tarfile.TarError,
    zipfile.BadZipFile,
    zlib.error,
)


@contextmanager
def open_text(text: Text, options: TableOptions) -> Iterator[IO[str]]:
    """Opens the text as `pandas.read_csv` does, and explains why it cannot be decoded or unpacked."""
    source = text if isinstance(text, Path) else io.StringIO(text)
    try:
        with get_handle(source, "r", encoding=encoding_of(options), compression="infer") as opened:
            yield opened.handle
    except InputError:
        raise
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
