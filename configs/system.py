"""What differs on Windows."""

import sys

IS_WINDOWS = sys.platform == "win32"
