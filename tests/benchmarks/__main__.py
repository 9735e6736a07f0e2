"""Run every benchmark, or the areas named: python -m tests.benchmarks [AREA...]"""

import sys
from compileall import compile_dir
from importlib import import_module
from pathlib import Path
from tempfile import TemporaryDirectory

areas = [path.stem.removeprefix("bench_") for path in sorted(Path(__file__).parent.glob("bench_*.py"))]
if unknown := set(sys.argv[1:]) - set(areas):
    sys.exit(f"no benchmark named {', '.join(unknown)}: choose from {', '.join(areas)}")

# pip compiles what it installs, the peers included, but not a checkout.
for package in "feeds", "monitor":
    compile_dir(Path(__file__).parents[2] / package, quiet=1)

for area in sys.argv[1:] or areas:
    print(f"\n## {area}\n\n| Job | visitmon | Peer | Its figure | Ratio |\n|---|---|---|---|---|")
    with TemporaryDirectory() as folder:
        for result in import_module(f"tests.benchmarks.bench_{area}").run(Path(folder)):
            print(result, flush=True)
