"""The format of a results folder: its version, the name of every file, and what each holds.

Nothing else names a file in the folder or lays one out. Later releases must read what this writes.
"""

from analysis.files import replacing, without_nan, write_json
from analysis.format.condition_columns import ConditionColumns, column_names
from analysis.format.declarations import Declarations, DeclaredEnvironment, DeclaredMetric
from analysis.format.environments import (
    Learning,
    StoredEnvironment,
    WinnerTables,
    read_environment,
    read_header,
    read_transitions,
)
from analysis.format.folder import (
    BEST_POLICY_TABLE,
    DAMAGE,
    FORMAT_VERSION,
    MOST_SHOWINGS,
    PHASES,
    PICTURES,
    REPORT_FILE,
    TABLES,
    Folder,
    reading_outputs,
)
from analysis.format.packs import PackFile, pack_paths
from analysis.format.policies import (
    policy_rows,
    write_best_policy,
    write_compared_states,
    write_encoding,
    write_network,
    write_optimal_policy,
    write_players_policies,
    write_policy,
    write_solution,
)
from analysis.format.tables import (
    CURVE_FIELDS,
    agent_rows,
    curve_rows,
    measured_rows,
    setting_rows,
    write_rows,
    write_settings,
)
from analysis.format.undeclared import declarations_of

__all__ = [
    "BEST_POLICY_TABLE",
    "CURVE_FIELDS",
    "DAMAGE",
    "FORMAT_VERSION",
    "MOST_SHOWINGS",
    "PHASES",
    "PICTURES",
    "REPORT_FILE",
    "TABLES",
    "ConditionColumns",
    "Declarations",
    "DeclaredEnvironment",
    "DeclaredMetric",
    "Folder",
    "Learning",
    "PackFile",
    "StoredEnvironment",
    "WinnerTables",
    "agent_rows",
    "column_names",
    "curve_rows",
    "declarations_of",
    "measured_rows",
    "pack_paths",
    "policy_rows",
    "read_environment",
    "read_header",
    "read_transitions",
    "reading_outputs",
    "replacing",
    "setting_rows",
    "without_nan",
    "write_best_policy",
    "write_compared_states",
    "write_encoding",
    "write_json",
    "write_network",
    "write_optimal_policy",
    "write_players_policies",
    "write_policy",
    "write_rows",
    "write_settings",
    "write_solution",
]
