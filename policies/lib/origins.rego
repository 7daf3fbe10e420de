# Who wrote a value. These know the values of the call being judged, and the addresses within them.
package lib

default origins(_) := set()

origins(value) := {origin | some origin in input.origins[value]} if is_string(value)

origins(value) := {origin | some origin in input.origins[json.marshal(value)]} if {
	type_name(value) in {"number", "boolean"}
}

# Not `:= "user" in ...`, which `opa build -O1` cannot compile.
user_said(value) if {
	"user" in origins(value)
} else := false

# The tools in whose results the value appears.
source_tools(value) := {tool |
	some source in input.sources
	source.value in {value, json.marshal(value)}
	some tool in source.tools
}

default user_said_url(_) := false

# The user wrote this link, with or without its scheme. Its host alone is not enough: a path can carry data out.
user_said_url(url) if {
	url_host(url) != null
	some spelling in [url, bare_url(url)]
	user_said(spelling)
}
