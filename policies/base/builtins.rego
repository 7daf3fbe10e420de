# Stand-ins for two built-ins whose WASM versions miss what Go's match. The entrypoint puts them in place.
package countersign.base

# In WASM, a wildcard stops at a line feed. A control character takes its place on both sides.
glob_match(pattern, delimiters, text) := matches if {
	contains(text, "\n")
	matches := glob.match(_one_line(pattern), _each_one_line(delimiters), _one_line(text))
} else := glob.match(pattern, delimiters, text)

_one_line(text) := replace(text, "\n", "\u0001")

_each_one_line(null) := null

_each_one_line(texts) := [_one_line(text) | some text in texts] if is_array(texts)

# In WASM, an IPv4 range does not hold an IPv4 address that is written as IPv6.
cidr_contains(range, ip) := net.cidr_contains(mapped, ip) if {
	contains(ip, ":")
	not contains(range, ":")
	[network, size] := split(range, "/")
	mapped := concat("", ["::ffff:", network, "/", format_int(96 + to_number(size), 10)])
} else := net.cidr_contains(range, ip)
