"""Copies the folders that `aiparse init` writes out into the built package."""

import shutil
from pathlib import Path

from setuptools import setup
from setuptools.command.build_py import build_py

STARTER_FOLDERS = ("jobs", "pbs", "slurm", "examples")


class BuildWithStarterFiles(build_py):
    def run(self):
        super().run()
        if self.editable_mode:
            return
        starter = Path(self.build_lib, "aiparse_hpc", "starter")
        shutil.rmtree(starter, ignore_errors=True)
        for folder in filter(Path.is_dir, map(Path, STARTER_FOLDERS)):
            shutil.copytree(folder, starter / folder, ignore=shutil.ignore_patterns("runs", ".*"))


setup(cmdclass={"build_py": BuildWithStarterFiles})
