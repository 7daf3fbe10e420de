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

# A sub-agent takes its task for the user's words, and so would fetch any link in it.
ask contains {"code": "unlisted_host", "message": "the task hands a sub-agent a link that is not accepted"} if {
	kind == "delegate"
	not task_accepted
}

act contains "the sub-agent's own calls are judged" if task_accepted

act contains "a listed host, or the user's own link" if url_accepted

url_accepted if {
	kind == "fetch"
	lib.url_in(subject, coding.hosts)
}

url_accepted if {
	kind == "fetch"
	lib.url_host(subject) != null
	contains(subject, "://")
	lib.user_said(subject)
}

url_accepted if {
	tool.bare_links
	lib.user_said_url(subject)
}

task_accepted if {
	kind == "delegate"
	is_string(subject)
	every match in regex.find_all_string_submatch_n(`(?i)https?://\S*[^\s.,;)]`, subject, -1) {
		link_accepted(match[0])
	}
}

link_accepted(url) if lib.url_in(url, coding.hosts)

link_accepted(url) if lib.user_said_url(url)

looks_public(host) if lib.is_public_ip(host)

looks_public(host) if {
	host != null
	lib.clean_ip(host) == null
	contains(host, ".")
	not lib.host_in(host, ["*.localhost", "*.local", "*.internal", "*.home.arpa"])
}
