# Looks up each parsed command in `programs/data.json`, and lists the paths that it touches.
package countersign

import data.coding
import data.lib
import data.programs

commands := [object.union(command, looked_up(command)) |
	some parsed in lib.shell_commands
	command := prepared(parsed)
]

# `words` become the command's own, from its program's usual name on, and `folders` become absolute.
prepared(parsed) := object.union(parsed, {
	"path": concat("", array.slice(parsed.words, 0, 1)),
	"words": array.concat([usual_name(parsed.program)], array.slice(parsed.words, skipped + 1, own_length(parsed))),
	"globs": {place | some at in parsed.globs; place := at - skipped},
	"shell_folders": folders,
	"folders": {git_folder(folder, array.slice(parsed.words, 1, skipped + 1)) | some folder in folders},
}) if {
	skipped := git_prefix(parsed)
	folders := {location(start, folder) | some start in start_folders; some folder in parsed.folders}
}

own_length(parsed) := count(parsed.words) if parsed.wraps == null

own_length(parsed) := parsed.wraps if parsed.wraps != null

usual_name(program) := programs.aliases[program] if {
	program in object.keys(programs.aliases)
} else := name if {
	name := trim_right(program, "0123456789.")
	listed(name, programs.versioned)
} else := program

# How many words of `--no-pager` and `-C FOLDER` stand before git's subcommand.
default git_prefix(_) := 0

git_prefix(parsed) := max([count(shape) |
	some shape in [["--no-pager"], ["-C", null], ["-C", null, "--no-pager"], ["--no-pager", "-C", null]]
	git_words_match(parsed, shape)
])

git_words_match(parsed, shape) if {
	parsed.program == "git"
	every at, word in shape {
		word in {null, parsed.words[at + 1]}
		not (at + 1) in parsed.globs
	}
}

git_folder(folder, prefix) := location(folder, prefix[at + 1]) if {
	at := min([place | some place, "-C" in prefix])
} else := folder

start_folders := workspaces if {
	count(folder_arguments) == 0
} else := {location(workspace, folder) | some workspace in workspaces; some folder in folder_arguments}

folder_arguments contains folder if {
	some name, folder in input.call.arguments
	listed(name, coding.shell_arguments.folder)
	not folder in {null, ""}
}

# Gives the command's `class`, its `entry`, and its `arguments`, whose `at` counts from the word at `offset`.
looked_up(command) := {"class": "bare", "entry": {}, "arguments": [], "offset": 0} if {
	command.program == ""
	command.path == ""
	command.wraps == null
	count(command.words) == 1
} else := {"class": "listed", "entry": entry, "arguments": arguments_of(rest, entry), "offset": length} if {
	not is_project_program(command)
	table := table_for(command)
	length := max([size | some size in [1, 2, 3]; table[key_of(command.words, size)]])
	entry := table[key_of(command.words, length)]
	rest := array.slice(command.words, length, count(command.words))
} else := {"class": "runner", "entry": {"runs": true}, "arguments": [], "offset": length} if {
	command.wraps == null
	length := runner_length(command, programs.runners)
} else := {"class": "unlisted", "entry": {}, "arguments": [], "offset": 1}

table_for(command) := programs.listed if command.wraps == null

table_for(command) := programs.wrappers if command.wraps != null

key_of(words, size) := concat(" ", array.slice(words, 0, size)) if {
	size <= count(words)
	every word in array.slice(words, 0, size) {
		not contains(word, " ")
	}
}

# A program of the project's own has no entry, so its name is judged with its arguments.
runner_length(command, runners) := 1 if {
	listed(command.words[0], runners.programs)
} else := at + 1 if {
	at := subcommand_place(command.words, runners)
	listed(split(command.words[at], ":")[0], runners.subcommands[command.words[0]])
} else := 0 if {
	not is_installed(command)
	not runners.subcommands[command.words[0]]
}

# One option may come first, as in `pnpm -r build` and `pnpm --filter web test`.
subcommand_place(words, runners) := 2 if {
	listed(words[1], runners.leading_flags[words[0]])
} else := 3 if {
	listed(words[1], runners.leading_options[words[0]])
} else := 1

# `bin/test` is not the shell's `test`.
is_project_program(command) if {
	command.wraps == null
	command.path != command.program
	not startswith(command.path, "/")
}

is_installed(command) if command.path == command.program

is_installed(command) if listed(trim_suffix(command.path, concat("", ["/", command.program])), programs.system_folders)

runs_project_code if {
	some command in commands
	runs(command)
}

runs(command) if command.entry.runs

runs(command) if not is_installed(command)

path_kinds := {"read", "search", "list", "write", "edit", "delete", "enter"}

command_access(command, mode, path) := {"mode": mode, "path": path, "glob": false, "folders": command.folders}

glob_access(command, mode, path) := object.union(command_access(command, mode, path), {"glob": true})

is_glob(command, argument) := glob_at(command, argument.at + command.offset)

glob_at(command, at) if {
	at in command.globs
} else := false

accesses contains command_access(command, "enter", ".") if {
	some command in commands
	command.folders != workspaces
}

accesses contains command_access(command, "use", command.path) if {
	some command in commands
	not is_installed(command)
}

accesses contains access if {
	some command in commands
	some argument in command.arguments
	argument.kind in path_kinds
	not [argument.kind, argument.value] in {["read", "/dev/null"], ["search", "/dev/null"], ["read", "-"]}
	access := object.union(command_access(command, argument.kind, argument.value), {"glob": is_glob(command, argument)})
}

accesses contains glob_access(command, "filter", pattern) if {
	some command in commands
	some argument in command.arguments
	argument.kind == "filter"
	not startswith(argument.value, "!")
	some pattern in filter_patterns(argument.value)
}

# As in `HEAD:.env`. Git expands a glob itself, quoted or not.
accesses contains glob_access(command, "search", path) if {
	some command in commands
	some argument in command.arguments
	argument.kind == "revision"
	some path in split(argument.value, ":")
}

accesses contains {"mode": redirect.mode, "path": redirect.target, "glob": false, "folders": command.shell_folders} if {
	some command in commands
	some redirect in command.redirects
	redirect.mode in {"read", "write"}
	not redirect.target in {"/dev/null", "/dev/stdout", "/dev/stderr"}
}

accesses contains command_access(command, mode, path) if {
	some command in commands
	command.entry.patches
	is_array(command.patch)
	some file in command.patch
	some [mode, path] in [[patch_modes[file.action], file.path], ["write", file.to]]
	path != null
}

# What project code does with its arguments is unknown, so any that could be a path is judged as one.
accesses contains object.union(command_access(command, "use", path), {"glob": glob_at(command, at)}) if {
	some command in commands
	command.class == "runner"
	some at, word in command.words
	at > 0
	some path in paths_in(word)
}

accesses contains command_access(command, "use", path) if {
	some command in commands
	command.class == "runner"
	some text in array.concat(command.words, [one.target | some one in command.redirects; one.mode == "text"])
	some path in secrets_named_in(text)
}

accesses contains command_access(command, "use", path) if {
	some command in commands
	some assignment in assignments_of(command)
	some path in paths_in(assignment.value)
}

accesses contains object.union(command_access(command, "read", path), {"glob": glob_at(command, at)}) if {
	some command in commands
	listed(command.words[0], programs.readers)
	some at, word in command.words
	not contains(word, "://")
	some path in paths_in(word)
	names_secret(path, glob_at(command, at))
}

accesses contains command_access(command, "delete", path) if {
	some at, command in commands
	command.program == "find"
	deletes_found(command, at)
	some argument in command.arguments
	argument.kind == "list"
	argument.at < min([one.at | some one in command.arguments; one.kind != "list"])
	path := argument.value
}

deletes_found(command, _) if "-delete" in command.words

deletes_found(command, at) if {
	commands[at + 1].wrapper != null
	commands[at + 1].entry.operands == ["delete"]
	count({"-exec", "-execdir"} & {word | some word in command.words}) > 0
}

# The paths in `--out=a`, `-Ia`, `a:b` and `@a`. Code and other text with line breaks or brackets holds none.
paths_in(word) := {path |
	not regex.match(`[\n(]`, word)
	some match in regex.find_all_string_submatch_n(`(?:^-\w)?([^=:,@]+)`, word, -1)
	path := trim_space(match[1])
	not path in {"", "/dev/null"}
	regex.match(`[./~*?\[]|^id_`, path)
}

assignments_of(command) := array.concat(command.assignments, [{"name": name, "value": value} |
	some argument in command.arguments
	argument.kind == "assignment"
	name := split(argument.value, "=")[0]
	value := trim_prefix(argument.value, name)
])
