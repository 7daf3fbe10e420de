# Pages come from listed hosts, or from links that the user wrote.
package countersign

import data.coding
import data.lib

block contains {"code": "internal_address", "message": "the URL is internal, or can be read in two ways"} if {
	kind == "fetch"
	not lib.url_in(subject, coding.hosts)
	not looks_public(lib.url_host(subject))
}

ask contains {"code": "unlisted_host", "message": "the host is not listed, and the user did not write this link"} if {
	kind == "fetch"
	not url_accepted
}

act contains "a listed host, or the user's own link" if url_accepted

url_accepted if {
	kind == "fetch"
	lib.url_in(subject, coding.hosts)
}

url_accepted if {
	kind == "fetch"
	lib.user_said_url(subject)
}

looks_public(host) if lib.is_public_ip(host)

looks_public(host) if {
	host != null
	lib.clean_ip(host) == null
	contains(host, ".")
	not lib.host_in(host, ["*.localhost", "*.local", "*.internal", "*.home.arpa"])
}
