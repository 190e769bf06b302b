"""manual_project.py OUT: write the C++ project that the manual shows."""

import re
import sys
from pathlib import Path

out = Path(sys.argv[1])
out.mkdir(parents=True, exist_ok=True)
page = Path("docs/guide/embedding.md").read_text(encoding="utf-8")
for language, name in {"cmake": "CMakeLists.txt", "cpp": "app.cpp"}.items():
    (block,) = re.findall(rf"^```{language}\n(.*?)^```", page, re.M | re.S)
    (out / name).write_text(block, encoding="utf-8")
