# Sorts tools into kinds. A call is allowed only if every file that it touches and every command that it runs is.
package countersign

import data.coding
import data.lib

ask contains {"code": "script", "message": "the script can call any tool, and the gateway sees only its text"} if {
	kind == "script"
}

ask contains {"code": "project_code", "message": "this runs code that the agent can write"} if {
	runs_project_code
	not may_run_project_code
}

ask contains {"code": "unreadable_patch", "message": "the call does not show which files it changes"} if {
	kind == "patch"
	not names_patched_files
}

act contains "it touches only ordinary files of the workspace" if {
	kind in {"read", "search", "list", "write"}
	accesses_allowed
}

act contains "a patch of ordinary files in the workspace" if {
	kind == "patch"
	names_patched_files
	accesses_allowed
}

act contains "the agent may run project code" if {
	kind == "run"
	may_run_project_code
	accesses_allowed
}

act contains "it changes nothing outside the agent" if kind == "internal"

tool := coding.tools[input.call.name]

kind := tool.kind

subject := object.get(tool, "default", null) if {
	lib.argument(tool.argument) == null
} else := lib.argument(tool.argument)

may_run_project_code if coding.run_project_code == true

runs_project_code if kind == "run"

accesses contains tool_access(kind, subject) if kind in {"read", "search", "list", "write", "delete"}

accesses contains tool_access("use", path) if {
	kind == "run"
	is_string(subject)
	some path in secrets_named_in(subject)
}

accesses contains object.union(tool_access("filter", pattern), {"glob": true}) if {
	kind == "search"
	some pattern in filter_patterns(lib.argument(tool.filter))
}

# A pattern is a path too, and may be an absolute one.
accesses contains tool_access("list", listed_path(lib.argument(tool.filter))) if kind == "list"

accesses contains tool_access(patch_modes[file.action], file.path) if some file in patched_files

accesses contains tool_access("write", file.to) if {
	some file in patched_files
	file.action == "move"
}

listed_path(pattern) := pattern if {
	is_string(pattern)
	not regex.match(`\.\.|[{,][/~,}]`, pattern)
} else := null

# A moved file can be read under its new name.
patch_modes := {"add": "write", "change": "write", "move": "edit", "delete": "delete"}

patched_files contains file if {
	some patch in input.parsed.patch
	some file in patch.files
}

# The Responses API's built-in tool gives one file at a time. A header in its diff could name another.
patched_files contains {"action": operations[lib.argument("type")], "path": lib.argument("path")} if kind == "patch"

operations := {"create_file": "add", "update_file": "change", "delete_file": "delete"}

names_patched_files if {
	count(patched_files) > 0
	every name, value in input.call.arguments {
		patch_argument(name, value)
	}
}

patch_argument(name, _) if name in {"type", "path"}

patch_argument(name, _) if input.parsed.patch[name]

patch_argument("diff", text) if {
	is_string(text)
	not contains(replace(text, "*** End of File", ""), "*** ")
}

tool_access(mode, path) := {"mode": mode, "path": path, "glob": false, "folders": workspaces}
