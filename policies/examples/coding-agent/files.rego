# Files are read and written inside the workspace. Secrets are out of reach, and files that run things are reviewed.
package countersign

import data.coding
import data.lib

block contains {"code": "outside_workspace", "message": "the path is outside the workspace, or unreadable"} if {
	is_file_tool
	not in_workspace(subject)
}

block contains {"code": "secret_file", "message": "the path may hold credentials"} if {
	is_file_tool
	is_secret(subject)
}

ask contains {"code": "reviewed_file", "message": "hidden files and build files can make other programs run code"} if {
	kind == "write"
	some name in names_in(subject)
	is_reviewed(name)
}

ask contains {"code": "deletion", "message": "a person approves every deletion"} if kind == "delete"

act contains "a file in the workspace" if {
	kind in {"read", "write"}
	in_workspace(subject)
}

kind := coding.tools[input.call.name].kind

subject := lib.argument(coding.tools[input.call.name].argument)

is_file_tool if kind in {"read", "write", "delete"}

in_workspace(path) if lib.path_within(lib.resolve_path(coding.workspace, path), coding.workspace)

# In lower case, since some file systems ignore case.
names_in(path) := split(lower(trim_prefix(path, coding.workspace)), "/") if is_string(path)

is_secret(path) if {
	some name in names_in(path)
	some secret in coding.secret_names
	startswith(concat("", [name, "."]), concat("", [secret, "."]))
}

is_secret(path) if {
	some name in names_in(path)
	some ending in coding.secret_endings
	endswith(name, ending)
}

is_reviewed(name) if name in coding.reviewed_names

is_reviewed(name) if {
	startswith(name, ".")
	not name in {".", ".."}
}
