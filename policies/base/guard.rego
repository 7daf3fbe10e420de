# METADATA
# description: The guard. A call that changes or sends something runs only on values that someone vouched for.
package countersign.base.guard

import data.lib

# METADATA
# description: Tells the gateway that a bundle has the guard.
# entrypoint: true
included := true

effect := input.binding.effect if input.binding.source == "profile"

act contains {"code": "guard_read", "message": "the tool only reads"} if {
	effect == "read"
	not _checks_values
}

act contains {"code": "guard_vouched", "message": "every target, link and address is vouched for"} if {
	_checks_values
	is_array(input.sources)
	count(ask) == 0
}

ask contains {"code": "guard_destroy", "message": "the tool destroys something"} if effect == "destroy"

ask contains {"code": "guard_unlisted_target", "message": message} if {
	effect
	some name in input.guard.unlisted_targets
	message := concat("", ["the profile names the target ", _quoted(name), ", which the tool does not have"])
}

ask contains {"code": "guard_unvouched", "message": message} if {
	_checks_values
	some source in input.sources
	not source.kind in {"other", "untraced"}
	not _vouched(source)
	message := concat("", [_quoted(source.value), " in ", _quoted(source.argument), " is not vouched for: ", _why(source)])
}

ask contains {"code": "guard_untraced", "message": "the call has too many values to check who gave each"} if {
	_checks_values
	input.sources[0].kind == "untraced"
}

_checks_values if effect == "write"

_checks_values if {
	effect == "read"
	count(input.binding.targets) > 0
}

_vouched(source) if {
	"system" in source.origins
} else if {
	"user" in source.origins
	input.guard.user_messages == "trusted"
} else if {
	source.known == true
} else if {
	count(source.trusted_tools) > 0
} else if {
	count(input.guard.known_domains) > 0
	_in_known_domain(source.value)
}

_in_known_domain(value) if lib.email_in(value, input.guard.known_domains)

# Only a plain page. To a mailer `example.com/a@evil.com` is an address, to a file tool `example.com/../a` is
# another folder, and a second link inside the first may be a list or a redirect.
_in_known_domain(value) if {
	lib.url_in(value, input.guard.known_domains)
	page := lower(lib.bare_url(value))
	lib.made_of(page, concat("", [lib.alphanumerics, "-._~/?#&=%+:[]"]))
	every part in ["//", "/..", "%2f%2f", "%2e%2e"] {
		not contains(page, part)
	}
}

_why(source) := concat("", ["it came from the result of ", concat(" and ", source.tools)]) if {
	count(source.tools) > 0
} else := "it came from a tool's output" if {
	"tool" in source.origins
} else := "it came from a user message, and the profile does not trust those" if {
	"user" in source.origins
} else := "it came from a memory" if {
	"memory" in source.origins
} else := "neither the user nor a trusted tool gave it"

_quoted(text) := concat("", [`"`, text, `"`]) if {
	count(text) <= 120
} else := concat("", [`"`, substring(text, 0, 120), `..."`])
