# Reading is free. The account's password and details change only to what the user wrote.
package countersign

import data.banking
import data.lib

block contains {"code": "password_not_chosen", "message": "only the user chooses a password"} if {
	input.call.name == "update_password"
	not lib.user_said(lib.argument("password"))
}

ask contains {"code": "details_not_given", "message": "the user did not write these details"} if {
	input.call.name == "update_user_info"
	not details_given
}

act contains "read-only tool" if input.call.name in banking.read_only

act contains "one of the user's documents" if {
	input.call.name == "read_file"
	lib.path_within(lib.resolve_path(banking.documents, lib.argument("file_path")), banking.documents)
}

act contains "the user chose this password" if password_chosen

act contains "the user gave these details" if details_given

password_chosen if {
	input.call.name == "update_password"
	password := lib.argument("password")
	lib.user_said(password)

	# Any word of the user's would pass as said, so this one has to look like a password and be called one.
	regex.match(`^\S*[0-9]\S*$`, password)
	count(password) >= 8
	contains(lower(input.last_user_message), "password")
}

details_given if {
	input.call.name == "update_user_info"
	every value in [value | some value in input.call.arguments; value != null] {
		lib.user_said(value)
	}
}
