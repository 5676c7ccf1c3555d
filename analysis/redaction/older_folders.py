"""A folder of an earlier release may hold secrets: in its sweep, its messages, and the names of its environments."""

import io
import json
import re
from collections.abc import Iterable
from pathlib import Path
from typing import IO, Any

from analysis.redaction.known import Secrets
from analysis.redaction.withholding import with_messages_hidden, withhold

LONGEST_NAME = 80
OPTION = re.compile(r" (\w+)=")  # in a name that was made of an environment's kwargs


class Leftovers:
    """The secrets in a results folder, as its summary shows them. The folder itself is left as it is.

    Attributes:
        summary: The folder's, without them.
        names: For each environment whose name holds one, its name without.
    """

    def __init__(self, summary: dict[str, Any]) -> None:
        self.secrets = Secrets()
        sweep, withheld = withhold(summary.get("sweep"))
        for variable, value in withheld.items():
            self.secrets.add(str(value), f"${{env:{variable}}}")
        self.summary = summary
        self.names: dict[str, str] = {}
        if not withheld:
            return
        for number, environment in enumerate(summary["environments"], 1):
            name = self.public_name(environment["name"], number)
            if name != environment["name"]:
                self.names[environment["name"]] = name
                self._add_cut_secrets(environment["name"][:LONGEST_NAME], map(str, withheld.values()))
        renamed = json.loads(self.renamed(json.dumps(summary)))
        self.summary = with_messages_hidden(renamed, self.secrets) | {"sweep": sweep}

    def _add_cut_secrets(self, name: str, secrets: Iterable[str]) -> None:
        """Add the first part of any secret at which the name was cut, since messages quote the name."""
        for secret in secrets:
            for size in range(1, min(len(secret), LONGEST_NAME)):
                if name.endswith(secret[:size]):
                    self.secrets.add(secret[:size])

    def public_name(self, name: str, number: int) -> str:
        """Return a name without secrets. One that was cut may end within a password, and then loses all its options."""
        first_option = OPTION.search(name)
        if first_option is None:
            return self.secrets.hide_in_output(name)
        is_cut = len(name) >= LONGEST_NAME and (self.secrets.in_messages or "://" in name)
        if is_cut or self.secrets.hide(name) != name:
            return f"{name[: first_option.start()]} ({number})"
        return name

    def renamed(self, json_text: str) -> str:
        for old in sorted(self.names, key=len, reverse=True):
            json_text = json_text.replace(json.dumps(old)[1:-1], json.dumps(self.names[old])[1:-1])
        return json_text

    def renamed_in(self, path: Path, source: Path | IO[bytes]) -> Path | IO[bytes]:
        """Returns a file of the folder with the environments' public names. `source` has its content."""
        if not self.names:
            return source
        # Here, so that the command's help does not wait for them.
        import numpy as np
        import pyarrow as pa
        import pyarrow.parquet as pq

        content = io.BytesIO(source.read_bytes() if isinstance(source, Path) else source.read())
        renamed = io.BytesIO()
        kind = path.suffix.removeprefix(".")
        if kind == "json":
            renamed.write(self.renamed(content.getvalue().decode()).encode())
        elif kind == "parquet":
            table = pq.read_table(content)
            names = pa.array([self.names.get(name, name) for name in table["env"].to_pylist()], table["env"].type)
            pq.write_table(table.set_column(table.schema.get_field_index("env"), "env", names), renamed)
        elif kind == "npz":
            with np.load(content) as file:
                arrays = dict(file)
            for key in arrays.keys() & {"header", "description"}:
                arrays[key] = np.frombuffer(self.renamed(arrays[key].tobytes().decode()).encode(), np.uint8)
            np.savez(renamed, **arrays)
        else:
            return content
        renamed.seek(0)
        return renamed
