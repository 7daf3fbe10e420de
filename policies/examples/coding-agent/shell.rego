# A command runs unattended only if it is plain words: a listed program, its listed options and workspace paths.
package countersign

import data.coding
import data.lib

# A shell has many ways to spell a word, so these two only spare approvers the obvious cases.
block contains {"code": "forbidden_program", "message": "the command names a forbidden program"} if {
	some word in words
	array.reverse(split(word, "/"))[0] in coding.forbidden_programs
}

block contains {"code": "secret_file", "message": "the command names a file that may hold credentials"} if {
	some word in words
	is_secret(word)
}

ask contains {"code": "unlisted_command", "message": "this is not a plain, listed command on workspace files"} if {
	kind == "shell"
	not command_listed
}

act contains "a listed command on workspace files" if command_listed

words := [match[0] | some match in regex.find_all_string_submatch_n(`[\w./-]+`, subject, -1)] if {
	kind == "shell"
	is_string(subject)
}

command_listed if {
	lib.made_of(subject, concat("", [lib.alphanumerics, " ._/-"]))
	some command, options in coding.commands
	program := split(command, " ")
	array.slice(words, 0, count(program)) == program
	every word in array.slice(words, count(program), count(words)) {
		word_allowed(word, options)
	}
}

word_allowed(word, options) if word in options

word_allowed(word, _) if {
	not startswith(word, "-")
	in_workspace(word)
}
