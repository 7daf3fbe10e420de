# A shell call runs unattended only if each of its commands is a listed program with listed options, or project code.
package countersign

import data.coding
import data.lib
import data.programs

block contains about("forbidden_program", "is a forbidden program", command.program) if {
	some command in commands
	listed(split(command.program, ".")[0], programs.forbidden)
	not is_project_program(command)
}

block contains {"code": "download_run", "message": "a download is run as code"} if {
	some command in commands
	runs_its_input(command)
	some source in lib.shell_sources(command)
	listed(source.program, programs.downloaders)
}

block contains {"code": "force_push", "message": "a forced push can destroy the history that others share"} if {
	some command in commands
	command.program == "git"
	some at, "push" in command.words
	some word in array.slice(command.words, at + 1, count(command.words))
	regex.match(`^(--force|--mirror$|-[a-z]*f|\+)`, word)
	git_subcommand(command.words) == "push"
}

ask contains about("unlisted_command", "is not listed, or not with these arguments", concat(" ", command.words)) if {
	some at, command in commands
	not at in allowed_commands
}

ask contains {"code": "unlisted_command", "message": "another command's output is run as code"} if {
	some command in commands
	runs_its_input(command)
	count(lib.shell_sources(command)) > 0
}

ask contains about("unlisted_variable", "is not a variable that may be set", assignment.name) if {
	some command in commands
	some assignment in assignments_of(command)
	not variable_allowed(assignment.name)
}

ask contains about("unlisted_argument", "may change how the command runs", name) if {
	kind == "shell"
	some name, value in input.call.arguments
	not shell_argument_allowed(name, value)
}

ask contains {"code": "unlisted_command", "message": "the call has no command, or data.parsers does not name it"} if {
	kind == "shell"
	not input.parsed.shell
}

act contains "listed commands on ordinary files of the workspace" if {
	kind == "shell"
	count(input.parsed.shell) > 0
	count(allowed_commands) == count(lib.shell_commands)
	accesses_allowed
}

allowed_commands contains at if {
	some at, command in commands
	command_allowed(command)
}

# `curl … | python -m json.tool` only reads the download, since it names other code to run.
runs_its_input(command) if {
	listed(command.words[0], programs.interpreters)
	operands := [word | some word in array.slice(command.words, 1, count(command.words)); not startswith(word, "-")]
	is_input(array.concat(operands, ["/dev/stdin"])[0])
}

runs_its_input(command) if {
	command.wraps != null
	listed(command.words[0], programs.interpreters)
}

is_input("/dev/stdin")

is_input(word) if regex.match(`^([<$]\(|\x60)`, word)

git_subcommand(words) := [word |
	some at, word in words
	at > 0
	not startswith(word, "-")
	not words[at - 1] in {"-c", "-C"}
][0]

command_allowed(command) if command.class == "bare"

command_allowed(command) if {
	command.class == "listed"
	not is_incomplete(command)
	not misread_by_bsd_sed(command)
	every argument in command.arguments {
		value_allowed(argument.kind, argument.value)
		glob_allowed(command, argument)
	}
}

command_allowed(command) if {
	command.class == "runner"
	every word in array.slice(command.words, command.offset, count(command.words)) {
		not installs_or_connects(word)
	}
}

is_incomplete(command) if {
	command.entry.needs_arguments
	command.arguments == []
}

is_incomplete(command) if {
	command.entry.patches
	command.patch == null
}

# As in `make install`, `npm run deploy:web`, `python -mpip` and `go run tool@latest`.
installs_or_connects(word) if {
	pattern := `^(?:-[A-Za-z]*?m)?([a-z][a-z.]*?)(?:$|[0-9:A-Z-]|\.(?:sh|__main__)$)`
	some match in regex.find_all_string_submatch_n(pattern, word, 1)
	listed(match[1], programs.reviewed_words)
}

installs_or_connects(word) if {
	regex.match(`^(\S*=)?(\w+://|npm:|jsr:)|^\S+@(latest|v?[0-9])|^\w[\w-]*\.[\w.-]+/\S+@|^--install$`, word)
}

value_allowed(name, _) if name in (path_kinds | {"flag", "text", "pattern", "filter", "revision", "assignment"})

value_allowed("number", value) if lib.made_of(value, "0123456789+-.,ms")

value_allowed("sed", value) if safe_sed(value)

value_allowed(name, value) if regex.match(programs.patterns[name], value)

value_allowed(name, value) if {
	pattern := programs.unsafe_patterns[name]
	not regex.match(pattern, value)
}

glob_allowed(command, argument) if not is_glob(command, argument)

# A glob can become several words, so it may stand only where more paths can follow, and must not become an option.
glob_allowed(command, argument) if {
	argument.kind in (path_kinds | {"filter", "revision"})
	cannot_become_option(command, command.words[argument.at + command.offset])
}

cannot_become_option(command, _) if command.entry.wildcards

cannot_become_option(_, word) if not substring(word, 0, 1) in {"*", "?", "["}

variable_allowed(name) if is_harmless_variable(name)

variable_allowed(name) if matches_any(name, programs.project_variables)

runs_project_code if {
	some command in commands
	some assignment in assignments_of(command)
	not is_harmless_variable(assignment.name)
}

is_harmless_variable(name) if matches_any(name, programs.variables)

# No shell gives a meaning to a name of one letter, as loops use.
is_harmless_variable(name) if {
	count(name) == 1
	lib.made_of(name, lib.alphanumerics)
}

matches_any(name, patterns) if {
	lib.made_of(replace(name, "_", ""), lib.alphanumerics)
	some pattern in split(patterns, " ")
	wildcard_match(pattern, name)
}

# Others can leave the agent's sandbox, set variables or choose a shell with another syntax.
shell_argument_allowed(_, value) if json.marshal(value) in {"null", "false", "{}"}

shell_argument_allowed(name, _) if listed(name, coding.shell_arguments.harmless)

shell_argument_allowed(name, _) if listed(name, coding.shell_arguments.folder)

shell_argument_allowed(name, value) if value in coding.shell_arguments.values[name]

shell_argument_allowed(name, _) if {
	some key, _ in input.parsed.shell
	split(key, "[")[0] == name
}
