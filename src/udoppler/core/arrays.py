"""The array type used in annotations. Docstrings give each array's axes."""

from typing import Any

from numpy.typing import NDArray

Array = NDArray[Any]
