"""tidy_commands.py BUILD OUT: one compile command for each file, so that clang-tidy reads none twice."""

import json
import sys
from pathlib import Path

build, out = map(Path, sys.argv[1:])
# The vector files have a command for each level. The last is the widest.
commands = {entry["file"]: entry for entry in json.loads((build / "compile_commands.json").read_text())}

# The embedding projects are built apart, and are checked with the options of the library's own files.
model = next(entry for file, entry in commands.items() if file.endswith("runtime/job.cpp"))
for path in (
    path for folder in ("examples", "bench", ".ci") for path in Path.cwd().glob(f"{folder}/**/*.cpp")
):
    commands[str(path)] = model | {
        "file": str(path),
        "command": model["command"].replace(model["file"], str(path)),
    }

out.mkdir(exist_ok=True)
(out / "compile_commands.json").write_text(json.dumps(list(commands.values())))
