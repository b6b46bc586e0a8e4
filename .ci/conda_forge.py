"""Install programs from conda-forge into a folder, with no need for conda itself.

Usage: conda_forge.py FOLDER PACKAGE...

As with conda, CONDA_SUBDIR names another platform than this machine's, such as win-64.
"""

import asyncio
import os
import sys

import rattler


async def install(folder: str, *packages: str) -> None:
    platform = rattler.Subdir(os.environ.get("CONDA_SUBDIR") or str(rattler.Subdir.current()))
    machine = rattler.VirtualPackage.detect(rattler.VirtualPackageOverrides.from_env())
    records = await rattler.solve(
        ["conda-forge"], packages, platforms=[platform, "noarch"], virtual_packages=machine
    )
    await rattler.install(records, folder, platform=platform, show_progress=False)


if __name__ == "__main__":
    asyncio.run(install(*sys.argv[1:]))
    # rattler's threads can crash the interpreter while it shuts down.
    os._exit(0)
