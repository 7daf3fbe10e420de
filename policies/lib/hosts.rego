# Hosts of URLs and e-mail addresses. What parsers could read in two ways has no host.
package lib

default clean_host(_) := null

clean_host(text) := clean_ip(text) if clean_ip(text) != null

clean_host(text) := host if {
	made_of(text, concat("", [alphanumerics, ".-_"]))
	host := lower(trim_suffix(text, "."))
	labels := split(host, ".")
	not "" in labels

	# Resolvers take 2130706433 and 0x7f.1 for IP addresses.
	not made_of(substring(labels[count(labels) - 1], 0, 1), digits)
}

default url_host(_) := null

# The host of an http or https URL. The scheme may be left out.
url_host(url) := _authority_host(authority) if {
	is_string(url)
	authority := split(split(split(_without_scheme(url), "/")[0], "?")[0], "#")[0]
}

_without_scheme(url) := substring(url, indexof(url, "://") + 3, -1) if {
	lower(substring(url, 0, indexof(url, "://") + 3)) in {"http://", "https://"}
} else := url

_authority_host(authority) := clean_ip(trim_prefix(parts[0], "[")) if {
	startswith(authority, "[")
	parts := split(authority, "]")
	count(parts) == 2
	contains(parts[0], ":")
	_is_port(parts[1])
} else := clean_host(host) if {
	host := split(authority, ":")[0]
	_is_port(trim_prefix(authority, host))
}

_is_port("")

_is_port(text) if {
	startswith(text, ":")
	made_of(trim_prefix(text, ":"), digits)
}

default host_in(_, _) := false

# A pattern is a host, or `*.example.com` for every host below that one.
host_in(host, patterns) if {
	clean := clean_host(host)
	clean != null
	some pattern in patterns
	_host_matches(clean, pattern)
}

_host_matches(host, pattern) if host == clean_host(pattern)

_host_matches(host, pattern) if {
	is_string(pattern)
	startswith(pattern, "*.")
	parent := clean_host(trim_prefix(pattern, "*."))
	parent != null
	endswith(host, concat("", [".", parent]))
}

url_in(url, patterns) := host_in(url_host(url), patterns)

default clean_email(_) := null

# One bare address in lower case. Lists, display names and routing tricks (`a%b@c`, `a!b@c`) are null.
clean_email(text) := concat("@", [lower(parts[0]), domain]) if {
	is_string(text)
	parts := split(text, "@")
	count(parts) == 2
	made_of(parts[0], concat("", [alphanumerics, "._+-'"]))
	domain := clean_host(parts[1])
	domain != null
}

default email_domain(_) := null

email_domain(text) := split(address, "@")[1] if {
	address := clean_email(text)
	address != null
}

email_in(address, patterns) := host_in(email_domain(address), patterns)

# A URL with credentials, or a word with `://`, a dot before two letters, or a dotted number in it.
_link_pattern := concat("", [
	`[a-zA-Z]+://[^\s/?#]*@\S*|`,
	`[^\s<>"'()\[\]{}|*,;\x60]*`,
	`(?:://|\.[a-zA-Z]{2}|\.[^\x00-\x7f]{2}|\d\.\d+\.\d+\.\d)`,
	`[^\s<>"'()\[\]{}|*,;\x60]*`,
])

# Whatever a reader could follow in a text: URLs, bare hosts and e-mail addresses.
links(text) := {trim_right(match[0], ".:!?") |
	some match in regex.find_all_string_submatch_n(_link_pattern, text, -1)
} if {
	is_string(text)
} else := {null}

default bare_url(_) := null

# A URL without its scheme and final slash, so that two spellings of one link compare equal.
bare_url(url) := trim_suffix(_without_scheme(url), "/") if url_host(url) != null
