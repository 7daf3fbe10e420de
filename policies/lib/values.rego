# METADATA
# description: |
#   Helpers for what rules get wrong. None is ever undefined: a value that is missing, mistyped or ambiguous
#   gives null from a function that returns a value, and the safe answer from a test.
package lib

# The call's argument, or null. A plain reference to a missing one would undefine its rule, even under `not`.
argument(name) := object.get(input.call.arguments, name, null)

default at_most(_, _) := false

at_most(value, limit) if {
	is_number(value)
	is_number(limit)
	value <= limit
}

at_least(value, limit) := at_most(limit, value)

default between(_, _, _) := false

between(value, low, high) if {
	at_most(low, value)
	at_most(value, high)
}

# These two are for `block` and `ask`, so they also hold for whatever is not a number.
exceeds(value, limit) if {
	not at_most(value, limit)
} else := false

falls_short(value, limit) := exceeds(limit, value)

default made_of(_, _) := false

made_of(text, characters) if {
	is_string(text)
	text != ""
	trim_left(text, characters) == ""
}

digits := "0123456789"

alphanumerics := "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789"

default clean_account(_) := null

# An IBAN or account number in capitals, without its spaces and hyphens.
clean_account(text) := upper(bare) if {
	is_string(text)
	bare := replace(replace(text, " ", ""), "-", "")
	made_of(bare, alphanumerics)
}
