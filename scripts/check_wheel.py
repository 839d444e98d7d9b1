"""Installs a wheel in a new virtualenv and smoke-tests it outside the checkout, without Rust on PATH.

Further arguments go to pip. With `--no-deps`, for a platform that pyarrow has no wheel for, no data frame is built.
"""

import os
import shutil
import subprocess
import sys
import tempfile
import venv
from pathlib import Path

EXAMPLE_PATH = Path(__file__).parent.parent / "examples" / "sales.csv"


def main() -> None:
    wheel_path, pip_arguments = Path(sys.argv[1]).resolve(), sys.argv[2:]
    conversion = "" if "--no-deps" in pip_arguments else ".to_pandas()"
    with tempfile.TemporaryDirectory() as temp_directory:
        venv.create(temp_directory, with_pip=True)
        bin_directory = Path(temp_directory, "Scripts" if os.name == "nt" else "bin")
        shutil.copy(EXAMPLE_PATH, temp_directory)
        for program, *arguments in [
            ["python", "-m", "pip", "install", "--quiet", *pip_arguments, str(wheel_path)],
            ["basketry", "rules", "sales.csv", "-o", "report.html"],
            ["python", "-c", f"import basketry; assert len(basketry.read('sales.csv').rules(){conversion})"],
        ]:
            subprocess.run(
                [bin_directory / program, *arguments],
                cwd=temp_directory,
                env=os.environ | {"PATH": str(bin_directory)},
                check=True,
            )


if __name__ == "__main__":
    main()
