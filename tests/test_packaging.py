"""The package works away from the checkout, installed from a wheel or from a git URL."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from uv import find_uv_bin

ROOT = Path(__file__).parents[1]


def run(*command, **options):
    return subprocess.run(command, check=True, capture_output=True, text=True, **options).stdout


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_an_installed_copy_writes_the_demo(source, tmp_path):
    copy, target, uv = tmp_path / "copy", tmp_path / "installed", find_uv_bin()
    for folder in ("src", "models", "reports"):
        shutil.copytree(
            ROOT / folder, copy / folder, ignore=shutil.ignore_patterns("__pycache__", "*.egg-info")
        )
    for file in ("pyproject.toml", "README.md", "LICENSE"):
        shutil.copy(ROOT / file, copy)
    if source == "wheel":
        run(uv, "build", "--wheel", "--python", sys.executable, cwd=copy)
        (package,) = (copy / "dist").glob("*.whl")
    else:
        for step in (["init"], ["add", "."], ["commit", "-m", "Copy"]):
            run("git", "-c", "user.name=test", "-c", "user.email=test@example.org", *step, cwd=copy)
        package = f"git+{copy.as_uri()}"
    run(uv, "pip", "install", "--no-deps", "--python", sys.executable, "--target", target, package)

    # Without `site`, the checkout's editable install cannot stand in for a missing file.
    libraries = [path for path in sys.path if path.endswith("site-packages")]
    environment = os.environ | {"PYTHONPATH": os.pathsep.join([str(target), *libraries])}
    run(
        sys.executable,
        "-S",
        target / "bin" / "pointpost",
        "demo",
        "-o",
        "coin.html",
        cwd=tmp_path,
        env=environment,
    )
    assert "theta" in (tmp_path / "coin.html").read_text(encoding="utf-8")
    assert (target / "pointpost" / "py.typed").exists()
    assert (target / "pointpost" / "reports" / "coin.py").exists()
