"""check_levels.py OBJECT...: fail if a level's objects hold AVX code that an older processor could reach.

The linker keeps one copy of each weak function, such as a template's, and may take it from any level. So
whatever these objects export with AVX instructions in it must have the level in its name. Static initialisers
run on every processor, and may have none at all.
"""

import re
import subprocess
import sys


def output(*command):
    return subprocess.run(command, check=True, capture_output=True, text=True).stdout


def functions_with_avx(path):
    bodies = re.findall(
        r"^\w+ <(.+)>:\n((?:.+\n)*)", output("objdump", "-d", "--no-show-raw-insn", path), re.M
    )
    # Parts that the compiler split off, such as name.cold, count for the whole.
    return {name.partition(".")[0] for name, body in bodies if re.search(r":\tv[a-z]", body)}


checked, strays = 0, []
for path in sys.argv[1:]:
    level = re.search(r"fewatoms_(\w+)\.dir", path)[1]
    exported = set(output("nm", "--defined-only", "--extern-only", "--format=just-symbols", path).split())
    for name in sorted(functions_with_avx(path)):
        checked += 1
        if name.startswith("_GLOBAL__sub_I") or (name in exported and level not in name):
            strays.append(f"{path}: {output('c++filt', name).strip()}")

if not checked:
    sys.exit("no AVX instruction found: these are not the levels' objects")
if strays:
    sys.exit("\n".join(["AVX code outside its level (see cpp/src/simd/vector.simd.hpp):", *strays]))
print(f"{checked} functions with AVX instructions, all within their level")
