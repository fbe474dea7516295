"""Where the bundled encodings and libraries are: inside an installed package, or at the top of a checkout."""

from pathlib import Path

_PACKAGE = Path(__file__).resolve().parent
_ROOT = _PACKAGE / "bundled" if (_PACKAGE / "bundled").is_dir() else _PACKAGE.parent

ENCODINGS = _ROOT / "encodings"
LIBRARIES = _ROOT / "libraries"
