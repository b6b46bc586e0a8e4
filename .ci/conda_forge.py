"""Install programs from conda-forge into a folder, with no need for conda itself.

Usage: conda_forge.py FOLDER PACKAGE...
"""

import asyncio
import os
import sys

import rattler


async def install(folder: str, *packages: str) -> None:
    machine = rattler.VirtualPackage.detect()
    records = await rattler.solve(["conda-forge"], packages, virtual_packages=machine)
    await rattler.install(records, folder, show_progress=False)


if __name__ == "__main__":
    asyncio.run(install(*sys.argv[1:]))
    # rattler's threads can crash the interpreter while it shuts down.
    os._exit(0)
