"""Packs the running code for remote workers, whether it is a checkout or an installation."""

import base64
import hashlib
import importlib.metadata
import re
import zipfile
from pathlib import Path

_PACKAGES = ("threadshift", "transforms", "pipelines")


def _pinned_requirements() -> list[str]:
    """Workers get the versions that are installed here, so that they give the same results."""
    names = (
        re.split(r"[^\w.-]", line)[0]
        for line in importlib.metadata.requires("threadshift") or ()
        if ";" not in line
    )
    return [f"{name}=={importlib.metadata.version(name)}" for name in names]


def _record_line(name: str, data: bytes) -> str:
    digest = base64.urlsafe_b64encode(hashlib.sha256(data).digest()).rstrip(b"=").decode()
    return f"{name},sha256={digest},{len(data)}\n"


def pack_wheel(directory: str) -> str:
    """An installation has no pyproject.toml to build from, so the wheel is put together directly."""
    root, version = Path(__file__).parents[2], importlib.metadata.version("threadshift")
    files = {
        file.relative_to(root).as_posix(): file.read_bytes()
        for package in _PACKAGES
        for file in sorted((root / package).rglob("*"))
        if file.is_file() and file.suffix != ".pyc" and not file.name.startswith(".")
    }
    info = f"threadshift-{version}.dist-info"
    requirements = "".join(f"Requires-Dist: {pin}\n" for pin in _pinned_requirements())
    files[f"{info}/METADATA"] = (
        f"Metadata-Version: 2.1\nName: threadshift\nVersion: {version}\n{requirements}".encode()
    )
    files[f"{info}/WHEEL"] = (
        b"Wheel-Version: 1.0\nGenerator: threadshift\nRoot-Is-Purelib: true\nTag: py3-none-any\n"
    )
    files[f"{info}/RECORD"] = (
        "".join(map(_record_line, files, files.values(), strict=True)) + f"{info}/RECORD,,\n"
    ).encode()
    path = f"{directory}/threadshift-{version}-py3-none-any.whl"
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as wheel:
        for name, data in files.items():
            wheel.writestr(name, data)
    return path
