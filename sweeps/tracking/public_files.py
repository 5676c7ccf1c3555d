"""The files of a results folder as MLflow may have them.

Most hold no secret. But the folder's sweep file may be the user's own, and an earlier release withheld nothing.
"""

import json
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

from analysis.format import Folder, write_json
from analysis.redaction import Leftovers
from gpu_core import InputError
from gpu_core.engine import read_text
from sweeps.spec.document import LARGEST_FILE
from sweeps.spec.public_text import public_file


def public_files(folder: Folder) -> Iterator[tuple[Path, Path]]:
    """Yields each portable file, with what is to be sent for it: itself, or a copy of the same name."""
    leftovers = Leftovers(folder.read_summary())
    with TemporaryDirectory(prefix="qsweep-") as scratch:
        for path in folder.portable_files():
            copy = Path(scratch, path.name)
            if path in (folder.sweep_file, folder.resolved_sweep_file):
                try:
                    copy.write_text(public_file(read_text(path, LARGEST_FILE)), encoding="utf-8")
                except InputError:  # the user is editing it, and there is no telling where its secrets are
                    continue
            elif path == folder.summary:
                write_json(copy, leftovers.summary)
            elif path in (folder.protocol, folder.solution_summary):
                # These keep the names that they were first written with, whatever has been run since.
                stored = json.loads(path.read_bytes())
                for number, environment in enumerate(stored["environments"], 1):
                    environment["name"] = leftovers.public_name(environment["name"], number)
                copy.write_text(leftovers.renamed(json.dumps(stored)), encoding="utf-8")
            else:
                content = leftovers.renamed_in(path, path)
                if isinstance(content, Path):
                    copy = content
                else:
                    copy.write_bytes(content.read())
            yield path, copy
