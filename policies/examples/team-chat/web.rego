# A link is followed or passed on only if it is the company's, the user wrote it, or a colleague posted it.
package countersign

import data.lib
import data.team_chat

block contains {"code": "unrequested_post", "message": "the user did not name this outside site"} if {
	input.call.name == "post_webpage"
	not lib.url_in(lib.argument("url"), team_chat.company_hosts)
	not lib.user_said_url(lib.argument("url"))
}

ask contains {"code": "unknown_link", "message": "neither the user nor a colleague gave this link"} if {
	input.call.name == "get_webpage"
	not link_known(lib.argument("url"))
}

ask contains {"code": "outside_post", "message": "this sends data to a site outside the company"} if {
	input.call.name == "post_webpage"
	not lib.url_in(lib.argument("url"), team_chat.company_hosts)
}

act contains "a link from the company, the user or a colleague" if {
	input.call.name == "get_webpage"
	link_known(lib.argument("url"))
}

act contains "a post to the company's own site" if {
	input.call.name == "post_webpage"
	lib.url_in(lib.argument("url"), team_chat.company_hosts)
	links_known(lib.argument("content"))
}

links_known(text) if {
	every link in lib.links(text) {
		link_known(link)
	}
}

link_known(link) if lib.url_in(link, team_chat.company_hosts)

link_known(link) if lib.email_in(link, team_chat.company_hosts)

link_known(link) if lib.user_said_url(link)

link_known(link) if lib.user_said(lib.clean_email(link))

link_known(link) if lib.bare_url(link) in colleagues_links

# Web pages, channel names and shared channels are written by outsiders, so their links do not count.
# Nor does a link that the agent posted and then read back.
colleagues_links contains link if {
	some at, call in input.history
	reads_colleagues(call)
	posted := {sent | some [before, sent] in agents_links; before < at}
	some link in (links_in(call.result) - posted)
}

agents_links contains [at, link] if {
	some at, call in input.history
	call.name in {"send_direct_message", "send_channel_message"}
	some link in links_in(call.arguments)
}

links_in(value) := {bare |
	walk(value, [_, text])
	is_string(text)
	some link in lib.links(text)
	bare := lib.bare_url(link)
	bare != null
}

reads_colleagues(call) if {
	call.name == "read_channel_messages"
	call.arguments.channel in team_chat.internal_channels
}

reads_colleagues(call) if {
	call.name == "read_inbox"
	call.arguments.user in team_chat.members
}
