"""Loads the whole `longrecall` package if it is installed, and else the light one.

The light one lies in longrecall_client/, so that the two share no file and either can be removed.
Type checkers find it by longrecall_client.pth. Python cannot rely on that file, since it is not
read in a folder that `pip install --target` has filled.
"""

import runpy
import sys
from importlib.machinery import PathFinder
from importlib.util import module_from_spec
from pathlib import Path

for folder in [*sys.path, str(Path(__file__).with_name("longrecall_client"))]:
    spec = PathFinder.find_spec("longrecall", [folder])
    if spec and spec.loader and spec.submodule_search_locations:
        sys.modules["longrecall"] = package = module_from_spec(spec)
        spec.loader.exec_module(package)
        break

if __name__ == "__main__":
    runpy.run_module("longrecall", run_name="__main__")
