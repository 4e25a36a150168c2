"""Usage: python build.py DIRECTORY

Generates the stubs from proto/, and packs them with the source as DIRECTORY/rivet-plugin-numbers.
That file runs with this Python and its packages.
"""

import shutil
import subprocess
import sys
import tempfile
import zipapp
from pathlib import Path

HERE = Path(__file__).resolve().parent
PROTO = HERE.parents[1] / "proto"


def build(directory: Path) -> None:
    with tempfile.TemporaryDirectory() as stage:
        protos = [*sorted(PROTO.glob("rivet/plugin/v1/*.proto")), HERE / "rpc_status.proto"]
        options = [f"-I{PROTO}", f"-I{HERE}", f"--python_out={stage}", f"--grpc_python_out={stage}"]
        subprocess.run([sys.executable, "-m", "grpc_tools.protoc", *options, *protos], check=True)
        for module in ("serve.py", "numbers_source.py"):
            shutil.copy(HERE / module, stage)
        directory.mkdir(parents=True, exist_ok=True)
        target = directory / "rivet-plugin-numbers"
        zipapp.create_archive(stage, target, interpreter=sys.executable, main="numbers_source:main")


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    build(Path(sys.argv[1]))
