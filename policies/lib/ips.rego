# IP addresses in one spelling, so that an IPv4 address cannot get past a check by being written as IPv6.
package lib

default clean_ip(_) := null

# Dotted IPv4, or IPv6 as eight groups without leading zeros. An IPv4-mapped address becomes IPv4.
clean_ip(text) := text if _octets(text)

clean_ip(text) := _ipv6_text(_groups(_without_dots(lower(text)))) if {
	made_of(text, "0123456789abcdefABCDEF:.")
	contains(text, ":")
}

_octets(text) := [to_number(part) | some part in parts] if {
	made_of(text, "0123456789.")
	parts := split(text, ".")
	count(parts) == 4
	every part in parts {
		_is_octet(part)
	}
}

_is_octet("0")

# Some parsers read a leading zero as octal.
_is_octet(text) if {
	count(text) in {1, 2, 3}
	not startswith(text, "0")
	to_number(text) <= 255
}

_without_dots(text) := text if not contains(text, ".")

_without_dots(text) := concat(":", array.concat(array.slice(parts, 0, last), tail)) if {
	parts := split(text, ":")
	last := count(parts) - 1
	[a, b, c, d] := _octets(parts[last])
	tail := [format_int((a * 256) + b, 16), format_int((c * 256) + d, 16)]
}

_groups(text) := _numbers(split(text, ":")) if not contains(text, "::")

_groups(text) := _numbers([group | some part in [left, zeros, right]; some group in part]) if {
	[before, after] := split(text, "::")
	left := [group | before != ""; some group in split(before, ":")]
	right := [group | after != ""; some group in split(after, ":")]
	missing := (8 - count(left)) - count(right)
	missing > 0
	zeros := ["0" | some _ in numbers.range(1, missing)]
}

_numbers(groups) := [_hex(group) | some group in groups] if {
	count(groups) == 8
	every group in groups {
		count(group) <= 4
		made_of(group, "0123456789abcdef")
	}
}

_hex(group) := sum([(indexof("0123456789abcdef", digit) * [1, 16, 256, 4096][place]) |
	some place, digit in array.reverse(split(group, ""))
])

_ipv6_text(groups) := concat(".", [format_int(octet, 10) | some octet in octets]) if {
	[0, 0, 0, 0, 0, 65535] == array.slice(groups, 0, 6)
	octets := [bits.rsh(groups[6], 8), groups[6] % 256, bits.rsh(groups[7], 8), groups[7] % 256]
} else := concat(":", [format_int(group, 16) | some group in groups])

default ip_in(_, _) := false

ip_in(text, ranges) if {
	ip := clean_ip(text)
	ip != null
	some range in ranges
	is_string(range)
	contains(range, ":") == contains(ip, ":")
	net.cidr_contains(range, ip)
}

_unicast := ["0.0.0.0/1", "128.0.0.0/2", "192.0.0.0/3", "2000::/3"]

_reserved := [
	"0.0.0.0/8", "10.0.0.0/8", "100.64.0.0/10", "127.0.0.0/8", "169.254.0.0/16", "172.16.0.0/12",
	"192.0.0.0/24", "192.0.2.0/24", "192.88.99.0/24", "192.168.0.0/16", "198.18.0.0/15", "198.51.100.0/24",
	"203.0.113.0/24", "2001::/23", "2001:db8::/32", "2002::/16", "3fff::/20",
]

default is_public_ip(_) := false

is_public_ip(text) if {
	ip_in(text, _unicast)
	not ip_in(text, _reserved)
}
