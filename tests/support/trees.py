"""Reads and changes folders in tests, with no help from the code under test."""

import os
import stat
import subprocess


def git(folder, *arguments):
    command = ["git", "-c", "user.name=A", "-c", "user.email=a@example.com", *arguments]
    return subprocess.run(command, cwd=folder, check=True, capture_output=True).stdout


def shell(folder, line):
    subprocess.run(["bash", "-ec", line], cwd=folder, check=True)


def read_tree(folder, skip=(".git",)):
    """Maps each path below a folder to its mode and its bytes, a link's target, or None for a folder."""
    tree = {}
    for parent, folders, files in os.walk(folder):
        folders[:] = [name for name in folders if name not in skip]
        for name in {*folders, *files} - set(skip):
            path = os.path.join(parent, name)  # noqa: PTH118
            mode, content = os.lstat(path).st_mode, None
            if stat.S_ISLNK(mode):
                mode, content = stat.S_IFLNK, os.readlink(path)  # noqa: PTH115
            elif stat.S_ISREG(mode):
                with open(path, "rb") as file:  # noqa: PTH123
                    content = file.read()
            tree[os.path.relpath(path, folder)] = mode, content
    return tree
